#pragma once

#include <array>
#include <span>
#include <vector>

#include "simd/loops.hpp"
#include "trees/criterion.hpp"

namespace nearkin::trees {

// A column's best split of a node, as stretches of its sorted entries and the branch of each.
struct Split {
  struct Run {
    Offset end;
    Index branch;
  };

  Index column = -1;    // -1 if there is none
  bool varies = false;  // the column does, within the node
  Index branches = 0;
  Offset present = 0;     // entries with a value; the last run holds the others, if there are any
  std::vector<Run> runs;  // for a nominal column, one for each category
  double gain = 0;        // by the criterion's own measure, times the node's weight
  double worth = 0;       // what columns compete by
  double chi_square = 0, logworth = 0;
};

// One thread's search for splits.
class Splitter {
 public:
  Splitter(const Rule& rule, const simd::TreeLoops& loops) : rule_(rule), loops_(loops) {}

  // The entries must vary. False if they cannot split the node; it may also be if no gain is above
  // `floor`. `log_paths` is for the depth adjustment.
  bool find(const NodeTally& node, std::span<const Entry> entries, bool nominal, double log_paths,
            double floor, Split& split);

  // The fall in impurity, times the node's weight, of a split of these entries.
  double impurity_gain(const NodeTally& node, std::span<const Entry> entries, const Split& split);

 private:
  struct Cut {
    double gain = -HUGE_VAL;
    Offset end = 0;     // of the low side
    double weight = 0;  // likewise
  };

  bool heavy_enough(double weight) const { return weight > 0 && weight >= rule_.min_leaf_weight; }
  bool fits(Offset rows, double weight) const {
    return rows >= rule_.min_samples_leaf && heavy_enough(weight);
  }

  bool cut_numbers(double floor, Split& split);  // leaves the low side's weight in low_[0]
  Cut scan_deviations(Offset first, Offset last, const double* low, double floor);
  Cut scan_divergences(Offset first, Offset last, const double* low, double floor) const;
  template <Criterion criterion>
  Cut scan_classes(Offset first, Offset last, const double* low, double floor);

  void tally_categories(Split& split);
  bool branch_on_each_category(Split& split);
  bool part_categories(Split& split);

  void tally_branches(const Split& split);
  double gain_of_branches(Criterion criterion) const;
  double log_choices(const Split& split, bool nominal) const;

  static constexpr Offset kBlock = 256;  // cuts that are scored together

  const Rule& rule_;
  const simd::TreeLoops& loops_;
  const NodeTally* node_ = nullptr;
  std::span<const Entry> entries_;
  std::vector<double> tallies_;  // of categories or of branches
  std::vector<double> low_, high_, scratch_;
  std::vector<Index> order_;
  alignas(64) std::array<double, kBlock + simd::kPadding> weights_{}, sums_{};  // below each cut
};

}  // namespace nearkin::trees
