// What a node's rows add up to, and what a split of them is worth.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>
#include <vector>

#include "trees/rule.hpp"

namespace nearkin::trees {

// x log2 x, from a table where all weights are whole numbers.
class Information {
 public:
  explicit Information(Offset most_whole = -1) {
    for (Offset x = 0; x <= most_whole; ++x) table_.push_back(compute(static_cast<double>(x)));
  }

  static double compute(double x) { return x > 0 ? x * std::log2(x) : 0; }
  double operator()(double x) const {
    return table_.empty() ? compute(x) : table_[static_cast<Offset>(x)];
  }

 private:
  std::vector<double> table_;
};

// -log10 of the chance that a chi-square variable exceeds `statistic`. For whole degrees of freedom
// that chance is a finite sum, which is added up in logarithms because it underflows.
inline double logworth(double statistic, Offset freedom) {
  const double x = statistic / 2, half = freedom % 2 / 2.0;
  if (!(x > 0) || freedom < 1) return 0;
  double total = -HUGE_VAL, term = -x;
  if (half > 0) {
    total = x < 600 ? std::log(std::erfc(std::sqrt(x)))
                    : -x - std::log(std::numbers::pi * x) / 2 + std::log1p((0.75 / x - 0.5) / x);
    term += std::log(4 * x / std::numbers::pi) / 2;
  }
  for (Offset j = 1; j <= freedom / 2; ++j) {
    total = std::max(total, term) + std::log1p(std::exp(-std::abs(total - term)));
    term += std::log(x / (static_cast<double>(j) + half));
  }
  return std::max(0.0, -total / std::numbers::ln10);
}

// A tally of rows is their weight, then each class's weight or the weighted sum of their targets'
// deviations from the node's mean. A split's gain is its branches' purity less the node's.
class NodeTally {
 public:
  NodeTally(const Rule& rule, const Sample* samples, const Information& information)
      : samples(samples),
        information(information),
        by_gini(rule.criterion == kGini),
        classes(rule.classes),
        width(1 + std::max(classes, 1)),
        total(width) {}

  void count(std::span<const Entry> entries) {
    std::ranges::fill(total, 0);
    // Measured from one of its own targets, a constant node has exactly no variance.
    origin = samples[row_of(entries[0])].target;
    shift = squares = 0;
    if (classes == 2) {  // in registers
      double no = 0, yes = 0;
      for (const Entry entry : entries) {
        const Sample& sample = samples[row_of(entry)];
        yes += sample.weight * sample.target;
        no += sample.weight * (1 - sample.target);
      }
      total = {no + yes, no, yes};
    } else {
      for (const Entry entry : entries) add(entry, total.data());
    }
    if (classes > 0) return settle_classes();
    shift = total[1] / total[0];
    total[1] = 0;
    for (const Entry entry : entries) {
      const Sample& sample = samples[row_of(entry)];
      squares += sample.weight * deviation(sample) * deviation(sample);
    }
  }

  // Turns a count of classes into that of the other rows of `whole`. Exact for whole weights only.
  void complement(const double* whole) {
    std::transform(whole, whole + width, total.begin(), total.begin(), std::minus{});
    settle_classes();
  }

  void settle_classes() {
    present = std::ranges::count_if(total.begin() + 1, total.end(), [](double w) { return w > 0; });
    // Measured from the commoner class, a rare one's share is not lost in rounding.
    origin = classes == 2 && total[2] > total[1];
    if (classes == 2) shift = (origin > 0 ? -total[1] : total[2]) / total[0];
    // Gini gains shrink with the node's impurity. Beyond two classes, their rounding does not.
    squares = by_gini ? total[0] * (impurity(kGini) + (classes > 2 ? 1e-3 : 0)) : total[0];
  }

  // Keeps the count for later, in width + 4 values.
  void save(std::vector<double>& to) const {
    to.insert(to.end(), total.begin(), total.end());
    to.insert(to.end(), {origin, shift, squares, static_cast<double>(present)});
  }

  void load(const double* from) {
    std::copy_n(from, width, total.begin());
    origin = from[width], shift = from[width + 1], squares = from[width + 2];
    present = static_cast<Offset>(from[width + 3]);
  }

  double deviation(const Sample& sample) const { return sample.target - origin - shift; }
  double deviations(const double* tally) const {  // summed, for numbers and for two classes
    return classes == 2 ? (origin > 0 ? -tally[1] : tally[2]) - shift * tally[0] : tally[1];
  }
  double variance() const { return std::abs(shift) * (1 - std::abs(shift)); }  // of two classes
  bool pure() const { return classes > 0 ? present < 2 : squares == 0; }

  void add(Entry entry, double* tally) const {
    const Sample& sample = samples[row_of(entry)];
    tally[0] += sample.weight;
    if (classes > 0) {
      tally[1 + static_cast<Index>(sample.target)] += sample.weight;
    } else {
      tally[1] += sample.weight * deviation(sample);
    }
  }

  // Under kLogworth, the gain is the chi-square statistic.
  double purity(Criterion criterion, const double* tally) const {
    if (!(tally[0] > 0)) return 0;
    // Less the weight, which no gain depends on, and which would drown a rare class.
    if (criterion == kGini && classes == 2) return -2 * tally[1] * tally[2] / tally[0];
    double sum = 0;
    if (criterion == kEntropy || criterion == kGainRatio) {
      for (Index k = 1; k < width; ++k) sum += information(tally[k]);
      return sum - information(tally[0]);
    }
    for (Index k = 1; k < width; ++k) {
      if (criterion != kLogworth)
        sum += tally[k] * tally[k];
      else if (total[k] > 0)
        sum += tally[k] * tally[k] * (total[0] / total[k]);
    }
    return sum / tally[0];
  }

  double impurity(Criterion criterion) const {
    if (classes == 0) return squares / total[0];
    if (pure()) return 0;
    if (criterion == kEntropy || criterion == kGainRatio)
      return -purity(criterion, total.data()) / total[0];
    return (classes > 2) - purity(kGini, total.data()) / total[0];
  }

  // Gains closer than this are tied: they differ by rounding.
  double margin() const { return 1e-12 * squares; }

  const Sample* const samples;
  const Information& information;
  const bool by_gini;
  const Index classes, width;
  std::vector<double> total;
  Offset present = 0;            // classes
  double origin = 0, shift = 0;  // their sum is the mean target, for numbers and for two classes
  double squares = 0;            // of the deviations; for classes, the scale of the gains
};

}  // namespace nearkin::trees
