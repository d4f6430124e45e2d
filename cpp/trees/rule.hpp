#pragma once

#include <cstdint>
#include <vector>

#include "core/types.hpp"

namespace nearkin::trees {

enum Criterion : int { kGini, kEntropy, kGainRatio, kLogworth, kSquaredError };

// Python's GrowthRule and Nodes say what these mean.
struct Rule {
  Criterion criterion;
  Index classes;
  bool multiway;
  Offset max_depth, min_samples_split, min_samples_leaf;
  double min_gain, min_logworth;
  bool with_logworth, bonferroni, depth_adjustment;
  Index max_features;
  double min_leaf_weight;
};

struct Nodes {
  std::vector<Index> column;
  std::vector<double> threshold;
  std::vector<Index> branches, missing_branch;
  std::vector<Offset> missing_rows;
  std::vector<Index> route_counts, route_categories, route_branches;
  std::vector<Offset> rows;
  std::vector<double> weight, impurity, value, chi_square, logworth;
};

struct Sample {
  double target, weight;
};

// A row's place in a sorted column: a rank that rises with its value, above the row's number.
using Entry = std::uint64_t;
inline constexpr std::uint32_t kMissing = UINT32_MAX;

inline std::uint32_t rank_of(Entry entry) { return entry >> 32; }
inline std::uint32_t row_of(Entry entry) { return static_cast<std::uint32_t>(entry); }

}  // namespace nearkin::trees
