#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "trees/criterion.hpp"

namespace nearkin::trees {

using ClassWeights = std::array<double, 2>;

// The most gini gain that a cut of two classes can have, from a histogram of entries that are not
// sorted. Their ranks have at most `bits` bits. Infinite if some are missing.
//
// A cut within a bin has the earlier bins on its low side, and some of each class's weight in this
// one: a point of a rectangle. The gain is convex in those weights, so it is highest at a corner.
inline double gini_ceiling(const NodeTally& node, std::span<const Entry> entries,
                           const ClassWeights* of_entry, int bits) {
  constexpr int kMostBinBits = 9;
  const int bin_bits =
      std::min({static_cast<int>(std::bit_width(entries.size())) / 2 + 2, bits, kMostBinBits});
  const std::uint32_t bins = 1u << bin_bits, shift = bits - bin_bits;
  std::array<ClassWeights, (1 << kMostBinBits) + 1> weights;
  std::fill_n(weights.begin(), bins + 1, ClassWeights{});
  for (const Entry entry : entries) {
    const auto [no, yes] = *of_entry++;
    ClassWeights& bin = weights[std::min(rank_of(entry) >> shift, bins)];
    bin = {bin[0] + no, bin[1] + yes};
  }
  if (weights[bins][0] + weights[bins][1] > 0) return HUGE_VAL;

  const double total = node.total[0], mean = node.total[2] / total;
  const auto gain = [&](double no, double yes) {
    const double weight = no + yes, sum = yes - mean * weight;
    // With one side empty, both parts of this fraction are rounding errors.
    return sum * sum / std::max(weight * (total - weight), 1e-15 * total * total);
  };
  double no = 0, yes = 0, most = 0;
  for (const auto& [more_no, more_yes] : std::span(weights).first(bins)) {
    most = std::max({most, gain(no, yes), gain(no + more_no, yes), gain(no, yes + more_yes)});
    no += more_no, yes += more_yes;
  }
  return 2 * total * (most * (1 + 1e-9) + 1e-14);  // with room for rounding
}

}  // namespace nearkin::trees
