#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "simd/loops.hpp"

namespace nearkin {

// The weighted Minkowski distance (sum of w |a - b|^p)^(1 / p), for p from 1 to infinity.
//
// Every search returns distance(), in double precision, so all give the same bits. To decide which
// pairs need it they use a cheaper fold of the differences, which reach() and limit() relate to it.
template <class T>
class Metric {
 public:
  // `weights` is empty, or positive for each column.
  Metric(double p, std::span<const double> weights, Index columns, const simd::Loops<T>& loops)
      : p_(p),
        columns_(columns),
        fold_(p == 1          ? simd::kAbsolutes
              : std::isinf(p) ? simd::kLargest
                              : simd::kSquared),
        folds_exactly_(fold_ != simd::kSquared || p == 2),
        // By Hoelder's inequality, |v|_2 <= |v|_p for p <= 2, and <= d^(1/2 - 1/p) |v|_p above.
        stretch_(p > 2 ? std::pow(columns, 0.5 - 1 / p) : 1),
        loops_(loops) {
    for (const double weight : weights) {
      scales_.push_back(std::pow(weight, 1 / p));
      fold_weights_.push_back(fold_ != simd::kSquared ? scales_.back() : std::pow(weight, 2 / p));
      // A weight out of T's range is lowered, which keeps a tile's sum a lower bound.
      const double capped = std::min<double>(fold_weights_.back(), Limits::max());
      tile_weights_.push_back(capped < Limits::min() ? 0 : static_cast<T>(capped));
    }
  }

  const simd::Loops<T>& loops() const { return loops_; }
  Index columns() const { return columns_; }
  simd::Fold fold() const { return fold_; }
  bool folds_exactly() const { return folds_exactly_; }
  double scale(Index column) const { return scales_.empty() ? 1 : scales_[column]; }

  double distance(const T* a, const T* b) const {
    if (folds_exactly_) {
      const double* weights = scales_.empty() ? nullptr : fold_weights_.data();
      const double sum = loops_.distances.fold_pair[fold_](a, b, weights, columns_);
      if (fold_ != simd::kSquared) return sum;
      if (1e-280 < sum && sum < 1e280) return std::sqrt(sum);
    }
    return rescaled_distance(a, b);
  }

  // No pair within `distance` has a larger fold, if that is computed in double precision. The
  // factor covers the rounding of both sides, and the last term any underflow.
  double reach(double distance) const {
    const double fold =
        fold_ == simd::kSquared ? (stretch_ * distance) * (stretch_ * distance) : distance;
    return fold * (1 + 0x1p-48 * (columns_ + 64.0)) + 1e-290;
  }

  // The same for a tile's sums, which are computed in T: a term has the relative error of five
  // roundings, and adding the terms, all of one sign, brings one more for each column.
  T limit(double distance) const {
    const double sum = reach(distance) * (1 + 2 * Limits::epsilon() * (columns_ + 5.0)) +
                       2.0 * columns_ * Limits::min();
    return sum < Limits::max() ? static_cast<T>(sum) : Limits::infinity();
  }

  void fold_tile(const T* strips, Offset strip_count, const T* rows, Offset row_count,
                 T* sums) const {
    const T* weights = scales_.empty() ? nullptr : tile_weights_.data();
    loops_.distances.fold_tile[fold_](
        {strips, strip_count, rows, row_count, columns_, weights, sums});
  }

 private:
  using Limits = std::numeric_limits<T>;

  // Relative to the largest difference, no power overflows or vanishes.
  double rescaled_distance(const T* a, const T* b) const {
    const double* scales = scales_.empty() ? nullptr : scales_.data();
    const double largest = loops_.distances.fold_pair[simd::kLargest](a, b, scales, columns_);
    if (largest == 0 || std::isinf(largest)) return largest;
    const int whole_p = p_ <= 8 && p_ == std::floor(p_) ? static_cast<int>(p_) : 0;
    double sum = 0;
    for (Index column = 0; column < columns_; ++column) {
      const double ratio = std::abs(double{a[column]} - b[column]) * scale(column) / largest;
      double term = whole_p ? ratio : std::pow(ratio, p_);
      for (int power = 1; power < whole_p; ++power) term *= ratio;
      sum += term;
    }
    return largest * std::pow(sum, 1 / p_);
  }

  double p_;
  Index columns_;
  simd::Fold fold_;
  bool folds_exactly_;  // the fold, or its square root, is the distance
  double stretch_;
  const simd::Loops<T>& loops_;
  std::vector<double> scales_;  // weight^(1 / p)
  std::vector<double> fold_weights_;
  std::vector<T> tile_weights_;
};

}  // namespace nearkin
