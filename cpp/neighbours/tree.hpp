#pragma once

#include <vector>

#include "core/buffer.hpp"
#include "core/job.hpp"
#include "neighbours/metric.hpp"
#include "neighbours/nearest.hpp"

namespace nearkin {

// A k-d tree whose leaves are scanned with vectors. It holds its own copy of the rows.
template <class T>
class Tree {
 public:
  Tree(const Points<T>& rows, const Metric<T>& metric, Job& job);

  Index size() const { return static_cast<Index>(order_.size()); }
  Index columns() const { return metric_.columns(); }
  void search(const NeighbourSearch<T>& search, Job& job) const;

  // Writes the rows as they were given.
  void unpack(T* rows) const;

 private:
  // Parts the places [begin, end) at `middle`. A side with at most kLeaf places is a leaf.
  struct Node {
    T left_high, right_low;  // the sides' nearest values in `column`
    Index column;
    Index middle;
    Index children[2];
  };

  class Builder;
  class Walk;

  static constexpr Index kLeaf = 64;

  Index leaf_start(const T* point) const;
  void copy_row(Offset place, T* row) const;

  const Metric<T> metric_;
  const int lanes_;
  Buffer<Index> order_;  // the row at each place
  Buffer<T> strips_;     // the rows, by place
  Buffer<Node> nodes_;   // the root first
};

}  // namespace nearkin
