#pragma once

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "core/types.hpp"
#include "simd/loops.hpp"

namespace nearkin {

// Collects the k highest scores; a tie goes to the lower index, so arrival order does not matter.
//
// A heap pays several mispredicted branches for each arrival. This list only appends, and when it
// is full one vectorised selection cuts it back to k and raises the floor that arrivals must reach.
template <class T>
class TopK {
 public:
  static constexpr T kNoFloor = std::numeric_limits<T>::lowest();

  // `burst` is the most that one call of append() adds.
  TopK(const simd::Loops<T>& loops, Index k, Index burst = 1)
      : loops_(loops),
        k_(k),
        limit_(2 * Offset{k} + 32),
        scores_(limit_ + burst + simd::kPadding),
        indices_(scores_.size()),
        scratch_(scores_.size()) {}

  void reset(T floor = kNoFloor) {
    size_ = 0;
    floor_ = floor;
  }

  T floor() const { return floor_; }
  Offset size() const { return size_; }
  const T* scores() const { return scores_.data(); }
  const Index* indices() const { return indices_.data(); }

  void push(T score, Index index) {
    scores_[size_] = score;
    indices_[size_] = index;
    if (++size_ >= limit_) trim();
  }

  // fill(floor, scores, indices) writes arrivals and returns how many.
  template <class Fill>
  void append(const Fill& fill) {
    size_ += fill(floor_, &scores_[size_], &indices_[size_]);
    if (size_ >= limit_) trim();
  }

  // Keeps the best k, in no particular order.
  void trim() {
    if (size_ <= k_) return;
    floor_ = loops_.keep_best(scores_.data(), indices_.data(), size_, k_, scratch_.data());
    size_ = k_;
  }

  void write_by_index(T* scores, Index* indices) {
    trim();
    if (size_ <= kMostToRank) {
      return loops_.order_by_index(scores_.data(), indices_.data(), size_, scores, indices);
    }
    write_sorted(scores, indices, [](const Entry& a, const Entry& b) { return a.index < b.index; });
  }

  void write_best_first(T* scores, Index* indices) {
    trim();
    write_sorted(scores, indices, [](const Entry& a, const Entry& b) {
      return a.score > b.score || (a.score == b.score && a.index < b.index);
    });
  }

 private:
  struct Entry {
    T score;
    Index index;
  };

  // Up to this size, comparing all pairs with vectors beats sorting.
  static constexpr Offset kMostToRank = 1024;

  template <class Before>
  void write_sorted(T* scores, Index* indices, const Before& before) {
    entries_.resize(size_);
    for (Offset i = 0; i < size_; ++i) entries_[i] = {scores_[i], indices_[i]};
    std::sort(entries_.begin(), entries_.end(), before);
    for (Offset i = 0; i < size_; ++i) {
      scores[i] = entries_[i].score;
      indices[i] = entries_[i].index;
    }
  }

  const simd::Loops<T>& loops_;
  const Index k_;
  const Offset limit_;
  Buffer<T> scores_;
  Buffer<Index> indices_;
  Buffer<Index> scratch_;
  std::vector<Entry> entries_;
  Offset size_ = 0;
  T floor_ = kNoFloor;
};

}  // namespace nearkin
