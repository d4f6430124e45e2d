#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "core/job.hpp"
#include "core/points.hpp"

namespace nearkin::trees {

// The parts of Python's Nodes that route a row. They must outlive the forest.
struct TreeView {
  std::span<const Index> column;
  std::span<const double> threshold;
  std::span<const Index> branches, missing_branch, route_counts, route_categories, route_branches;
  std::span<const double> value;
};

// Sends rows down one or more trees.
class Forest {
 public:
  explicit Forest(const std::vector<TreeView>& views) {
    for (const TreeView& view : views) {
      Tree& tree = trees_.emplace_back(view);
      tree.steps = Buffer<Step>(std::ssize(view.column));
      Index first_child = 1, last_column = 0;
      for (Index node = 0; node < std::ssize(view.column); first_child += view.branches[node++]) {
        // A leaf leads to itself, so a row that arrives early waits there without a test.
        const Step choices[] = {{view.threshold[node], view.column[node], first_child},
                                {HUGE_VAL, 0, node}};
        tree.steps[node] = choices[view.branches[node] == 0];
        last_column = std::max(last_column, view.column[node]);
      }
      columns_ = std::max(columns_, last_column + 1);
      if (view.route_categories.empty()) continue;
      tree.first_route.assign(1, 0);
      for (const Index count : view.route_counts)
        tree.first_route.push_back(tree.first_route.back() + count);
    }
    width_ = std::ssize(views[0].value) / std::ssize(views[0].column);
  }

  Offset size() const { return std::ssize(trees_); }
  Offset width() const { return width_; }
  Index columns() const { return columns_; }

  template <class T>
  void leaves(const Points<T>& rows, Index* out, Job& job) const {
    visit(rows, job, [&](Offset row, Offset tree, Index leaf) { out[row * size() + tree] = leaf; });
  }

  template <class T>
  void sums(const Points<T>& rows, double* out, Job& job) const {
    std::fill_n(out, rows.count * width_, 0);
    visit(rows, job, [&, width = width_](Offset row, Offset tree, Index leaf) {
      const double* value = &trees_[tree].view.value[leaf * width];
      for (Offset k = 0; k < width; ++k) out[row * width + k] += value[k];
    });
  }

 private:
  struct Step {
    double threshold;
    Index column, next;
  };

  struct Tree {
    explicit Tree(const TreeView& view) : view(view) {}
    TreeView view;
    Buffer<Step> steps;
    Index first_stop = std::bit_width(view.column.size()) - 1;  // steps that most rows need
    std::vector<Offset> first_route;                            // empty without nominal splits
  };

  static constexpr Index kBatch = 192;  // rows that walk together, from the first-level cache

  template <class T>
  static void prefetch(std::span<const T> array) {
    for (std::size_t i = 0; i < array.size(); i += 64 / sizeof(T)) __builtin_prefetch(&array[i]);
  }

  // A large block of rows meets one tree at a time, so that the tree stays in the cache.
  template <class T, class Found>
  void visit(const Points<T>& rows, Job& job, const Found& found) const {
    const Offset block = std::clamp<Offset>(Job::blocks(rows.count, job.threads()), 1024, 1 << 16);
    job.for_blocks(rows.count, block, [&](Offset begin, Offset end) {
      // Looking for blanks pays only if the trees would read much of each row.
      int missing = rows.columns > 32 * size();
      if (!missing) {
        for (const T* value = rows[begin]; value < rows[end]; ++value) missing |= *value != *value;
      }
      std::array<Index, kBatch> at;
      for (Offset t = 0; t < size(); ++t) {
        const Tree& tree = trees_[t];
        if (end - begin > kBatch) job.checkpoint();
        if (4 * (end - begin) > tree.steps.size()) {  // most of the tree will be read, at random
          prefetch(tree.steps.span());
          prefetch(tree.view.value);
        }
        for (Offset first = begin; first < end; first += kBatch) {
          const Points<T> batch{
              rows[first], static_cast<Index>(std::min<Offset>(kBatch, end - first)), rows.columns};
          if (rows.columns <= 64)
            prefetch(std::span(rows[first + batch.count],
                               rows[std::min<Offset>(first + 2 * kBatch, end)]));
          if (!missing && tree.first_route.empty()) {
            descend(tree, batch, at.data(),
                    [](const Step& step, Index, T value) { return value > step.threshold; });
          } else {
            descend(tree, batch, at.data(),
                    [&](const Step&, Index node, T value) { return branch(tree, node, value); });
          }
          for (Index i = 0; i < batch.count; ++i) found(first + i, t, at[i]);
        }
      }
      job.advance(static_cast<double>(end - begin) / rows.count);
    });
  }

  // All rows take a few steps, and then those that have stopped drop out. No step waits for the
  // one before it, or for a branch that depends on the data.
  template <class T, class Branch>
  static void descend(const Tree& tree, const Points<T> rows, Index* at, const Branch& branch_of) {
    const Step* steps = tree.steps.data();
    std::array<const T*, kBatch> values;
    std::array<std::uint32_t, kBatch> nodes, owners;
    for (Index row = 0; row < rows.count; ++row)
      values[row] = rows[row], nodes[row] = 0, owners[row] = row;
    for (Index count = rows.count, passes = tree.first_stop; count > 0; passes = 3) {
      for (Index pass = 0; pass < passes; ++pass) {
#pragma GCC unroll 4
        for (Index i = 0; i < count; ++i) {
          const Step& step = steps[nodes[i]];
          nodes[i] = step.next + branch_of(step, nodes[i], values[i][step.column]);
        }
      }
      Index kept = 0;
      for (Index i = 0; i < count; ++i) {
        const std::uint32_t node = nodes[i], owner = owners[i];
        at[owner] = node;
        values[kept] = values[i], nodes[kept] = node, owners[kept] = owner;
        kept += steps[node].next != static_cast<Index>(node);
      }
      count = kept;
    }
  }

  static Index branch(const Tree& tree, Index node, double value) {
    const double threshold = tree.steps[node].threshold;
    if (!std::isunordered(value, threshold)) return value > threshold;
    if (std::isnan(value)) return tree.view.missing_branch[node];
    const auto listed =
        tree.view.route_categories.subspan(tree.first_route[node], tree.view.route_counts[node]);
    const auto place =
        std::ranges::lower_bound(listed, value, {}, [](Index code) -> double { return code; });
    if (place == listed.end() || *place != value) return tree.view.missing_branch[node];
    return tree.view.route_branches[tree.first_route[node] + (place - listed.begin())];
  }

  std::vector<Tree> trees_;
  Offset width_ = 1;
  Index columns_ = 1;
};

}  // namespace nearkin::trees
