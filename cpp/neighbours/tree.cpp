#include "neighbours/tree.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <numeric>

namespace nearkin {

template <class T>
class Tree<T>::Builder {
 public:
  // No side is smaller than this, which bounds both the depth and the number of nodes.
  static constexpr Index least_side(Index size) { return size / 4; }

  Builder(Tree& tree, const Points<T>& rows)
      : tree_(tree), rows_(rows), order_(tree.order_.data()) {}

  void build(Job& job) {
    // Level by level while there are too few subtrees to share out.
    std::vector<Part> parts;
    if (rows_.count > kLeaf) parts.push_back({0, 0, rows_.count});
    while (!parts.empty()) {
      std::vector<std::vector<Part>> large(parts.size());
      job.for_blocks(std::ssize(parts), 1, [&](Offset i, Offset) { grow(parts[i], large[i]); });
      parts.clear();
      for (const auto& some : large) parts.insert(parts.end(), some.begin(), some.end());
    }
  }

 private:
  struct Part {
    Index node, begin, end;
  };

  static constexpr Index kLargePart = 1 << 13;

  // Splits a part all the way down, but for large sides, which are left in `large`.
  void grow(const Part& part, std::vector<Part>& large) {
    Node& node = tree_.nodes_[part.node] = split(part.begin, part.end);
    for (int side = 0; side < 2; ++side) {
      Part child{0, side ? node.middle : part.begin, side ? part.end : node.middle};
      if (child.end - child.begin <= kLeaf) continue;
      node.children[side] = child.node = used_.fetch_add(1, std::memory_order_relaxed);
      child.end - child.begin > kLargePart ? large.push_back(child) : grow(child, large);
    }
  }

  // At the median of a sample, in the column where the sample is widest.
  Node split(Index begin, Index end) {
    const Index size = end - begin;
    std::array<T, 63> values;
    const Index samples = size > 2048 ? 63 : 11;
    const auto sample = [&](Index column) {
      for (Index i = 0; i < samples; ++i)
        values[i] = rows_[order_[begin + size / samples * i]][column];
    };
    Index column = 0;
    double widest = -1;
    for (Index candidate = 0; candidate < rows_.columns; ++candidate) {
      sample(candidate);
      T low = values[0], high = low;
      for (Index i = 1; i < samples; ++i)
        low = std::min(low, values[i]), high = std::max(high, values[i]);
      const double width = (double{high} - low) * tree_.metric_.scale(candidate);
      if (width > widest) widest = width, column = candidate;
    }
    sample(column);
    std::nth_element(values.begin(), values.begin() + samples / 2, values.begin() + samples);

    const auto value = [values = rows_.values + column, stride = Offset{rows_.columns}](Index row) {
      return values[row * stride];
    };
    const T pivot = values[samples / 2];
    Index middle = begin;
    for (Index i = begin; i < end; ++i) {
      const Index row = order_[i];
      order_[i] = order_[middle];
      order_[middle] = row;
      middle += value(row) < pivot;
    }
    if (std::min(middle - begin, end - middle) >= least_side(size))
      return {pivot, pivot, column, middle, {}};

    // Repeated values, or an unlucky sample.
    middle = begin + size / 2;
    std::ranges::nth_element(order_ + begin, order_ + middle, order_ + end, {}, value);
    const T left_high =
        value(*std::ranges::max_element(order_ + begin, order_ + middle, {}, value));
    return {left_high, value(order_[middle]), column, middle, {}};
  }

  Tree& tree_;
  const Points<T> rows_;
  Index* const order_;
  std::atomic<Index> used_ = 1;
};

template <class T>
Tree<T>::Tree(const Points<T>& rows, const Metric<T>& metric, Job& job)
    : metric_(metric),
      lanes_(metric.loops().distances.lanes),
      order_(rows.count),
      strips_(Job::blocks(rows.count, lanes_) * lanes_ * rows.columns),
      nodes_(rows.count / Builder::least_side(kLeaf) + 1) {
  std::iota(order_.data(), order_.data() + rows.count, 0);
  Builder(*this, rows).build(job);
  job.for_blocks(rows.count, 1 << 14, [&](Offset begin, Offset end) {
    const auto row = [&](Offset i) {
      __builtin_prefetch(rows[order_[std::min(begin + i + 16, end - 1)]]);
      return rows[order_[begin + i]];
    };
    pack_strips(end - begin, rows.columns, lanes_, row, &strips_[begin * rows.columns]);
  });
}

template <class T>
void Tree<T>::copy_row(Offset place, T* row) const {
  const Offset lane = place & (lanes_ - 1);
  const T* values = &strips_[(place - lane) * columns() + lane];
  for (Offset column = 0; column < columns(); ++column) row[column] = values[column * lanes_];
}

template <class T>
void Tree<T>::unpack(T* rows) const {
  for (Offset place = 0; place < size(); ++place)
    copy_row(place, rows + Offset{order_[place]} * columns());
}

// One thread's searches.
template <class T>
class Tree<T>::Walk {
 public:
  explicit Walk(const Tree& tree)
      : tree_(tree), metric_(tree.metric_), terms_(tree.columns()), row_(tree.columns()) {}

  void search(const T* query, Nearest nearest) {
    query_ = query;
    nearest_ = &nearest;
    reach_ = HUGE_VAL;
    visit(0, 0, tree_.size(), 0);
    nearest.sort();
  }

 private:
  // `bound` folds terms_, each column's share of the query's distance from this part's box.
  void visit(Index id, Index begin, Index end, double bound) {
    if (end - begin <= kLeaf) return scan(begin, end);
    const Node& node = tree_.nodes_[id];
    const double value = query_[node.column];
    const double past_left = value - node.left_high, short_of_right = node.right_low - value;
    const bool right_first = past_left > short_of_right;
    const auto visit_side = [&](bool right, double side_bound) {
      visit(node.children[right], right ? node.middle : begin, right ? end : node.middle,
            side_bound);
    };
    visit_side(right_first, bound);

    const double gap = std::max(past_left, short_of_right) * metric_.scale(node.column);
    const double term = metric_.fold() == simd::kSquared ? gap * gap : gap;
    const double old_term = terms_[node.column];
    // Terms only grow on the way down, so this sum cancels nothing.
    const double far_bound =
        metric_.fold() == simd::kLargest ? std::max(bound, term) : bound + (term - old_term);
    if (far_bound > reach_) return;
    terms_[node.column] = term;
    visit_side(!right_first, far_bound);
    terms_[node.column] = old_term;
  }

  void scan(Index begin, Index end) {
    const int lanes = tree_.lanes_;
    const Index first = begin & -lanes, width = (end - first + lanes - 1) & -lanes;
    __builtin_prefetch(&tree_.order_[begin]);
    __builtin_prefetch(&tree_.order_[(begin + end) / 2]);
    __builtin_prefetch(&tree_.order_[end - 1]);
    metric_.fold_tile(&tree_.strips_[Offset{first} * tree_.columns()], width / lanes, query_, 1,
                      sums_.data());
    T limit = metric_.limit(nearest_->radius());
    std::fill_n(limits_.begin(), lanes, limit);
    const Offset found = metric_.loops().distances.places_within(
        sums_.data(), width, limits_.data(), lanes, places_.data());
    if (found > 8) order_by_sum(found);
    for (Offset i = 0; i < found; ++i) {
      const Index place = first + places_[i];
      if (place < begin || place >= end || sums_[places_[i]] > limit) continue;
      tree_.copy_row(place, row_.data());
      if (nearest_->offer(metric_.distance(query_, row_.data()), tree_.order_[place])) {
        limit = metric_.limit(nearest_->radius());
      }
    }
    reach_ = metric_.reach(nearest_->radius());
  }

  // Roughly nearest first, so that few rows enter the answer only to leave it again.
  void order_by_sum(Offset found) {
    static_assert(kLeaf + simd::kPadding <= 256);
    std::array<Index, kLeaf + simd::kPadding> keys{};
    std::array<T, kLeaf + simd::kPadding> unused;
    for (Offset i = 0; i < found; ++i) {
      const auto bits = std::bit_cast<Index>(static_cast<float>(sums_[places_[i]]));
      keys[i] = (bits & 0x7FFFFF00) | places_[i];
    }
    metric_.loops().order_by_index(sums_.data(), keys.data(), found, unused.data(), places_.data());
    for (Offset i = 0; i < found; ++i) places_[i] &= 255;
  }

  const Tree& tree_;
  const Metric<T>& metric_;
  std::vector<double> terms_;
  std::vector<T> row_;
  std::array<T, kLeaf + simd::kPadding> sums_, limits_;
  std::array<Index, kLeaf + simd::kPadding> places_;
  const T* query_ = nullptr;
  Nearest* nearest_ = nullptr;
  double reach_ = 0;
};

template <class T>
Index Tree<T>::leaf_start(const T* point) const {
  Index begin = 0;
  for (Index id = 0, end = size(); end - begin > kLeaf;) {
    const Node& node = nodes_[id];
    const bool right = point[node.column] >= node.right_low;
    begin = right ? node.middle : begin;
    end = right ? end : node.middle;
    id = node.children[right];
  }
  return begin;
}

// Queries go in the order of their leaves, so that each finds in the cache what the last one read.
template <class T>
void Tree<T>::search(const NeighbourSearch<T>& search, Job& job) const {
  constexpr Offset batch = 1 << 17, buckets = 1 << 12;
  const Offset queries = search.queries.count;
  for (Offset first = 0; first < queries; first += batch) {
    const Offset count = std::min(batch, queries - first);
    Buffer<Index> turns(count);
    std::iota(turns.data(), turns.data() + count, static_cast<Index>(first));
    if (count > buckets / 4) {
      Buffer<Index> bucket_of(count), places(buckets + 1, 0);
      job.for_blocks(count, 4096, [&](Offset begin, Offset end) {
        for (Offset i = begin; i < end; ++i)
          bucket_of[i] =
              static_cast<Index>(leaf_start(search.queries[first + i]) * buckets / size());
      });
      for (const Index bucket : bucket_of.span()) ++places[bucket + 1];
      std::partial_sum(places.data(), places.data() + buckets, places.data());
      for (Offset i = 0; i < count; ++i)
        turns[places[bucket_of[i]]++] = static_cast<Index>(first + i);
    }
    job.for_blocks(count, 128, [&](Offset begin, Offset end) {
      Walk walk(*this);
      for (Offset i = begin; i < end; ++i) {
        __builtin_prefetch(search.queries[turns[std::min(i + 1, end - 1)]]);
        walk.search(search.queries[turns[i]], Nearest(search, turns[i]));
        if (i % 16 == 15) job.checkpoint();
      }
      job.advance(static_cast<double>(end - begin) / static_cast<double>(queries));
    });
  }
}

template class Tree<float>;
template class Tree<double>;

}  // namespace nearkin
