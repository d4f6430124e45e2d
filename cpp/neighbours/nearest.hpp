#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/points.hpp"
#include "core/types.hpp"

namespace nearkin {

// The k nearest of each query, nearest first; a tie goes to the lower index.
template <class T>
struct NeighbourSearch {
  Points<T> queries;
  Index k;
  bool skip_self;     // query i is row i, which is not its own neighbour
  double* distances;  // out: queries x k
  std::int64_t* indices;
};

// One query's nearest so far: a heap with the farthest on top, in that query's part of the answer.
// Unlike TopK it knows its exact k-th distance at all times, which is what prunes a search.
class Nearest {
 public:
  template <class T>
  Nearest(const NeighbourSearch<T>& search, Offset query)
      : distances_(search.distances + query * search.k),
        indices_(search.indices + query * search.k),
        k_(search.k),
        self_(search.skip_self ? query : -1) {
    std::fill_n(distances_, k_, HUGE_VAL);
    std::fill_n(indices_, k_, std::numeric_limits<std::int64_t>::max());
  }

  double radius() const { return distances_[0]; }

  // Whether the row is among the nearest so far.
  bool offer(double distance, std::int64_t row) {
    if (!farther(0, distance, row) || row == self_) return false;
    replace_top(distance, row, k_);
    return true;
  }

  void sort() {
    for (Offset size = k_ - 1; size > 0; --size) {
      const double distance = distances_[size];
      const std::int64_t row = indices_[size];
      move(0, size);
      replace_top(distance, row, size);
    }
  }

 private:
  bool farther(Offset place, double distance, std::int64_t row) const {
    return (distances_[place] > distance) |
           ((distances_[place] == distance) & (indices_[place] > row));
  }

  void move(Offset from, Offset to) {
    distances_[to] = distances_[from];
    indices_[to] = indices_[from];
  }

  void replace_top(double distance, std::int64_t row, Offset size) {
    Offset place = 0;
    for (Offset child; (child = 2 * place + 1) < size; place = child) {
      child += farther(std::min(child + 1, size - 1), distances_[child], indices_[child]);
      if (!farther(child, distance, row)) break;
      move(child, place);
    }
    distances_[place] = distance;
    indices_[place] = row;
  }

  double* distances_;
  std::int64_t* indices_;
  Offset k_;
  std::int64_t self_;
};

}  // namespace nearkin
