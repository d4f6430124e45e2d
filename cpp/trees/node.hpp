// A tree while it grows, and the way from there to plain arrays.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "trees/rule.hpp"
#include "trees/sorted_columns.hpp"

namespace nearkin::trees {

struct Node {
  Offset begin = 0, end = 0, depth = 0;
  std::uint64_t seed = 0;
  double log_paths = 0;  // log10 of the product of its ancestors' branches
  double weight = 0, impurity = 0;
  bool splittable = false;
  const std::vector<double>* values = nullptr;  // holds its tally, from `first_value` on
  Offset first_value = 0;

  Index column = -1, branches = 0, missing_branch = 0;
  Offset missing_rows = 0;
  Entry below = 0, above = 0;  // a numeric cut; the same entry if only missing values lie above
  double chi_square = 0, logworth = 0;
  std::vector<std::pair<Index, Index>> routes;
  Node* first_child = nullptr;
  Node* sibling = nullptr;
};

inline double threshold(const Node& node, const SortedColumns& sorted) {
  if (node.column < 0 || sorted.nominal[node.column]) return NAN;
  if (node.below == node.above) return HUGE_VAL;
  const double low = sorted.value(node.below, node.column),
               high = sorted.value(node.above, node.column);
  const double middle = low / 2 + high / 2;
  return low <= middle && middle < high ? middle : low;
}

inline Nodes breadth_first(const Node& root, const SortedColumns& sorted, Index classes) {
  Nodes out;
  std::vector<const Node*> queue{&root};
  for (std::size_t i = 0; i < queue.size(); ++i) {
    for (const Node* child = queue[i]->first_child; child; child = child->sibling)
      queue.push_back(child);
  }
  const auto reserve = [&](auto&... fields) { (fields.reserve(queue.size()), ...); };
  reserve(out.column, out.threshold, out.branches, out.missing_branch, out.missing_rows,
          out.route_counts, out.rows, out.weight, out.impurity, out.chi_square, out.logworth);
  out.value.reserve(queue.size() * std::max(classes, 1));
  for (const Node* next : queue) {
    const Node& node = *next;
    out.column.push_back(node.column);
    out.branches.push_back(node.branches);
    out.missing_branch.push_back(node.missing_branch);
    out.missing_rows.push_back(node.missing_rows);
    out.route_counts.push_back(static_cast<Index>(node.routes.size()));
    for (const auto& [category, branch] : node.routes) {
      out.route_categories.push_back(category);
      out.route_branches.push_back(branch);
    }
    out.rows.push_back(node.end - node.begin);
    out.weight.push_back(node.weight);
    out.impurity.push_back(node.impurity);
    const double* tally = &(*node.values)[node.first_value];
    if (classes == 0) out.value.push_back(tally[2] + tally[3]);  // origin and shift
    for (Index k = 1; k <= classes; ++k) out.value.push_back(tally[k] / tally[0]);
    out.chi_square.push_back(node.chi_square);
    out.logworth.push_back(node.logworth);
  }
  // In a loop of their own, these scattered reads overlap.
  for (const Node* node : queue) out.threshold.push_back(threshold(*node, sorted));
  return out;
}

}  // namespace nearkin::trees
