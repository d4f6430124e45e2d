#include "trees/splitter.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

namespace nearkin::trees {

bool Splitter::find(const NodeTally& node, std::span<const Entry> entries, bool nominal,
                    double log_paths, double floor, Split& split) {
  node_ = &node;
  entries_ = entries;
  split.present = std::ssize(entries);
  if (rank_of(entries.back()) == kMissing) {
    split.present = std::ranges::lower_bound(entries, kMissing, {}, rank_of) - entries.begin();
  }
  split.runs.clear();
  split.branches = 2;
  if (nominal) tally_categories(split);
  if (!(!nominal         ? cut_numbers(floor, split)
        : rule_.multiway ? branch_on_each_category(split)
                         : part_categories(split))) {
    return false;
  }

  split.worth = split.gain = std::max(split.gain, 0.0);
  if (rule_.criterion == kGainRatio) {
    double spread = node.information(node.total[0]);
    if (nominal) {
      tally_branches(split);
      for (Index b = 0; b < split.branches; ++b)
        spread -= node.information(tallies_[b * node.width]);
    } else {
      spread -= node.information(low_[0]) + node.information(node.total[0] - low_[0]);
    }
    split.worth = spread > 0 ? split.gain / spread : 0;
  }
  if (rule_.with_logworth) {
    if (rule_.criterion != kLogworth) tally_branches(split);
    split.chi_square =
        rule_.criterion == kLogworth ? split.gain : std::max(0.0, gain_of_branches(kLogworth));
    split.logworth = logworth(split.chi_square, (split.branches - 1) * (node.present - 1));
    if (rule_.bonferroni) split.logworth -= log_choices(split, nominal);
    if (rule_.depth_adjustment) split.logworth -= log_paths;
    if (rule_.criterion == kLogworth) split.worth = split.logworth;
  }
  return true;
}

double Splitter::impurity_gain(const NodeTally& node, std::span<const Entry> entries,
                               const Split& split) {
  if (rule_.criterion != kLogworth) return split.gain;
  node_ = &node;
  entries_ = entries;
  tally_branches(split);
  return gain_of_branches(kGini);
}

// Numeric columns.

bool Splitter::cut_numbers(double floor, Split& split) {
  const Offset size = std::ssize(entries_), missing = size - split.present,
               least = rule_.min_samples_leaf;
  const bool by_entropy = rule_.criterion == kEntropy || rule_.criterion == kGainRatio;
  // Tries the cuts after entries first to last - 1, with `low_` on the low side from the start.
  const auto scan = [&](Offset first, Offset last) {
    if (by_entropy && rule_.classes == 2) return scan_divergences(first, last, low_.data(), floor);
    if (by_entropy) return scan_classes<kEntropy>(first, last, low_.data(), floor);
    if (rule_.classes <= 2) return scan_deviations(first, last, low_.data(), floor);
    return rule_.criterion == kGini ? scan_classes<kGini>(first, last, low_.data(), floor)
                                    : scan_classes<kLogworth>(first, last, low_.data(), floor);
  };
  low_.assign(node_->width, 0);
  Cut cut = scan(least - 1, std::min(split.present, size - least));
  Index missing_branch = 1;
  if (missing > 0) {
    for (const Entry entry : entries_.subspan(split.present)) node_->add(entry, low_.data());
    if (cut.end > 0) floor = cut.gain + node_->margin();
    const Cut other = scan(std::max<Offset>(least - missing - 1, 0), split.present - least);
    if (other.end > 0) cut = other, missing_branch = 0;
  }
  if (cut.end == 0) return false;
  split.gain = cut.gain;
  low_[0] = cut.weight;
  split.runs.push_back({cut.end, 0});
  split.runs.push_back({split.present, 1});
  if (missing > 0) split.runs.push_back({size, missing_branch});
  return true;
}

// For numbers, and for two classes as 0 and 1, gini and chi-square are multiples of the gain in
// squared error: S^2 W / (w (W - w)), where the low side has the weight w and the deviations S.
Splitter::Cut Splitter::scan_deviations(Offset first, Offset last, const double* low,
                                        double floor) {
  const NodeTally& node = *node_;
  const double total = node.total[0], mean = node.shift, origin = node.origin;
  const double scale = rule_.criterion == kGini       ? 2 * total
                       : rule_.criterion == kLogworth ? total / node.variance()
                                                      : total;
  simd::CutContest contest{total,
                           std::max(rule_.min_leaf_weight, std::numeric_limits<double>::min()),
                           floor / scale, node.margin() / scale};
  const Entry* entries = entries_.data();
  const Sample* samples = node.samples;
  double weight = low[0], sum = node.deviations(low);
  const auto pass = [&](Offset i) {
    const Sample& sample = samples[row_of(entries[i])];
    weight += sample.weight;
    sum += sample.weight * (sample.target - origin - mean);
  };
  for (Offset i = 0; i < std::min(first, last); ++i) pass(i);
  Cut cut;
  for (Offset begin = first; begin < last; begin += kBlock) {
    const Offset count = std::min(kBlock, last - begin);
    for (Offset i = 0; i < count; ++i) {
      pass(begin + i);
      // No weight rules out a cut between equal values, without a branch to mispredict.
      const std::uint64_t apart = rank_of(entries[begin + i]) != rank_of(entries[begin + i + 1]);
      weights_[i] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(weight) & -apart);
      sums_[i] = sum;
    }
    const Offset best = loops_.best_cut(weights_.data(), sums_.data(), count, contest);
    if (best < 0) continue;
    cut = {sums_[best] * scale, begin + best + 1, weights_[best]};
    contest.to_beat = sums_[best] + contest.margin;
  }
  return cut;
}

// For two classes, the gain in entropy is the sides' divergence from the node. By Taylor's theorem,
// that of a share q from p is at most (q - p)^2 / (2 v) nats, where v is the lesser of p (1 - p)
// and q (1 - q); and it is at most (q - p)^2 / (p (1 - p)). Only cuts that pass both bounds need
// logarithms.
//
// The gain is convex in the low side's class weights. Those of a stretch of cuts lie in a
// rectangle, so the whole stretch is spared if no corner passes.
Splitter::Cut Splitter::scan_divergences(Offset first, Offset last, const double* low,
                                         double floor) const {
  const NodeTally& node = *node_;
  const double total = node.total[0], all_no = node.total[1], all_yes = node.total[2],
               variance = node.variance();
  const double scale = std::numbers::log2e / variance * total, margin = node.margin();
  const double base = node.purity(kEntropy, node.total.data());
  double to_beat = floor / scale;
  const auto passes = [&](double no, double yes) {
    const double weight = no + yes, rest = total - weight, tally[] = {weight, no, yes};
    const double sum = node.deviations(tally), bound = sum * sum * variance,
                 bar = 2 * to_beat * weight * rest;
    return (2 * sum * sum > bar) &
           ((bound >= bar * variance) | (bound * weight * weight >= bar * yes * no) |
            (bound * rest * rest >= bar * (all_yes - yes) * (all_no - no)));
  };
  const Entry* entries = entries_.data();
  const Sample* samples = node.samples;
  double no = low[1], yes = low[2];
  const auto move_low = [&](Offset i) {
    const auto [target, weight] = samples[row_of(entries[i])];
    no += weight * (1 - target), yes += weight * target;
  };
  const Offset stretch = std::max<Offset>(8, std::sqrt(entries_.size()) / 2);
  Cut cut;
  for (Offset begin = 0; begin < last; begin += stretch) {
    const Offset end = std::min(begin + stretch, last);
    const double old_no = no, old_yes = yes;
    for (Offset i = begin; i < end; ++i) move_low(i);
    if (!(passes(old_no, old_yes) || passes(no, old_yes) || passes(old_no, yes) || passes(no, yes)))
      continue;
    no = old_no, yes = old_yes;
    for (Offset i = begin; i < end; ++i) {
      move_low(i);
      const double weight = no + yes, rest = total - weight;
      if (!passes(no, yes) || rank_of(entries[i]) == rank_of(entries[i + 1]) || i < first ||
          !heavy_enough(weight) || !heavy_enough(rest))
        continue;
      const double low_side[] = {weight, no, yes}, high_side[] = {rest, all_no - no, all_yes - yes};
      const double gain = node.purity(kEntropy, low_side) + node.purity(kEntropy, high_side) - base;
      if (!(gain > to_beat * scale)) continue;
      cut = {gain, i + 1, weight};
      to_beat = (gain + margin) / scale;
    }
  }
  return cut;
}

// A row changes one class's term on each side, so the cost does not grow with the classes.
template <Criterion criterion>
Splitter::Cut Splitter::scan_classes(Offset first, Offset last, const double* low, double floor) {
  const NodeTally& node = *node_;
  const double total = node.total[0], base = node.purity(criterion, node.total.data()),
               margin = node.margin();
  const auto term = [&](double weight, double factor) {
    return criterion == kEntropy ? node.information(weight) : weight * weight * factor;
  };
  enum { kLow, kTotal, kFactor, kLowTerm, kHighTerm, kFields };
  scratch_.resize(node.classes * kFields);
  double low_sum = 0, high_sum = 0, weight = low[0];
  for (Index k = 0; k < node.classes; ++k) {
    double* own = &scratch_[k * kFields];
    own[kLow] = low[1 + k];
    own[kTotal] = node.total[1 + k];
    own[kFactor] = criterion == kLogworth && own[kTotal] > 0 ? total / own[kTotal] : 1;
    low_sum += own[kLowTerm] = term(own[kLow], own[kFactor]);
    high_sum += own[kHighTerm] = term(own[kTotal] - own[kLow], own[kFactor]);
  }
  const Entry* entries = entries_.data();
  const Sample* samples = node.samples;
  double* const classes = scratch_.data();
  double to_beat = base + floor;
  Cut cut;
  for (Offset i = 0; i < last; ++i) {
    const Sample sample = samples[row_of(entries[i])];
    double* own = classes + static_cast<Index>(sample.target) * kFields;
    weight += sample.weight;
    own[kLow] += sample.weight;
    const double low_term = term(own[kLow], own[kFactor]),
                 high_term = term(own[kTotal] - own[kLow], own[kFactor]);
    low_sum += low_term - std::exchange(own[kLowTerm], low_term);
    high_sum += high_term - std::exchange(own[kHighTerm], high_term);
    // The purity of the two sides is `above` over `below`.
    const double rest = total - weight, below = criterion == kEntropy ? 1 : weight * rest;
    const double above = criterion == kEntropy ? low_sum + high_sum - node.information(weight) -
                                                     node.information(rest)
                                               : low_sum * rest + high_sum * weight;
    if ((above > to_beat * below) & (rank_of(entries[i]) != rank_of(entries[i + 1]))) [[unlikely]] {
      if (i < first || !heavy_enough(weight) || !heavy_enough(rest)) continue;
      double sides = above / below;
      // Divided by a very light high side, the rounding of its running sum would pass for a gain.
      if (criterion != kEntropy && rest < 1e-3 * total) {
        high_sum = 0;
        for (Index k = 0; k < node.classes; ++k) high_sum += classes[k * kFields + kHighTerm];
        sides = low_sum / weight + high_sum / rest;
        if (!(sides > to_beat)) continue;
      }
      cut = {sides - base, i + 1, weight};
      to_beat = sides + margin;
    }
  }
  return cut;
}

// Nominal columns. Missing values are one more category, the last.

void Splitter::tally_categories(Split& split) {
  tallies_.clear();
  for (Offset i = 0, size = std::ssize(entries_); i < size;) {
    tallies_.resize(tallies_.size() + node_->width);
    double* tally = &tallies_[tallies_.size() - node_->width];
    for (const auto rank = rank_of(entries_[i]); i < size && rank_of(entries_[i]) == rank; ++i)
      node_->add(entries_[i], tally);
    split.runs.push_back({i, static_cast<Index>(split.runs.size())});
  }
}

bool Splitter::branch_on_each_category(Split& split) {
  const Index width = node_->width;
  const Offset missing = std::ssize(entries_) - split.present;
  const auto count = static_cast<Index>(split.runs.size() - (missing > 0));
  const auto rows = [&](Index run) {
    return split.runs[run].end - (run ? split.runs[run - 1].end : 0);
  };
  Index too_small = 0;
  if (count == 1) {  // against the missing values
    split.gain = gain_of_branches(rule_.criterion);
    return fits(rows(0), tallies_[0]) && fits(missing, tallies_[width]);
  }
  split.branches = count;
  for (Index run = 0; run < count; ++run)
    too_small += !fits(rows(run), tallies_[run * Offset{width}]);
  low_.assign(tallies_.begin() + count * Offset{width}, tallies_.end());
  tallies_.resize(count * Offset{width});
  split.gain = gain_of_branches(rule_.criterion);
  if (missing == 0) return too_small == 0;

  double best = -HUGE_VAL;
  high_.resize(width);
  for (Index run = 0; run < count; ++run) {
    const double* own = &tallies_[run * Offset{width}];
    const bool mends = !fits(rows(run), own[0]) && fits(rows(run) + missing, own[0] + low_[0]);
    if (too_small > mends) continue;
    std::transform(low_.begin(), low_.end(), own, high_.begin(), std::plus{});
    const double more =
        node_->purity(rule_.criterion, high_.data()) - node_->purity(rule_.criterion, own);
    if (more > best + node_->margin()) best = more, split.runs.back().branch = run;
  }
  split.gain += best;
  return best > -HUGE_VAL;
}

// With two classes or numbers, the best subset is a cut of the categories in order of their mean.
// With more classes, a few categories are tried in every way, and many in order of each class's
// share.
bool Splitter::part_categories(Split& split) {
  constexpr Index kMostToEnumerate = 8;
  const NodeTally& node = *node_;
  const Offset width = node.width, size = std::ssize(entries_);
  const auto count = static_cast<Index>(split.runs.size());
  const double base = node.purity(rule_.criterion, node.total.data());
  Offset low_rows = 0;
  const auto move = [&](Index run, int sign) {  // to the low side, or back
    for (Offset k = 0; k < width; ++k) {
      low_[k] += sign * tallies_[run * width + k];
      high_[k] = node.total[k] - low_[k];
    }
    low_rows += sign * (split.runs[run].end - (run ? split.runs[run - 1].end : 0));
  };
  const auto improves = [&] {
    if (!fits(low_rows, low_[0]) || !fits(size - low_rows, high_[0])) return false;
    const double gain = node.purity(rule_.criterion, low_.data()) +
                        node.purity(rule_.criterion, high_.data()) - base;
    return gain > split.gain + node.margin() && (split.gain = gain, true);
  };
  split.gain = -HUGE_VAL;
  low_.assign(width, 0);
  high_.resize(width);

  if (count <= kMostToEnumerate &&
      (node.classes > 2 || rule_.min_samples_leaf > 1 || rule_.min_leaf_weight > 0)) {
    // In Gray code each subset differs from the last by one category. The last category stays high.
    for (unsigned step = 1; step < 1u << (count - 1); ++step) {
      const unsigned subset = step ^ step >> 1;
      const int changed = std::countr_zero(step);
      move(changed, subset >> changed & 1 ? 1 : -1);
      if (!improves()) continue;
      for (Index run = 0; run < count; ++run) split.runs[run].branch = !(subset >> run & 1);
    }
    return split.gain > -HUGE_VAL;
  }

  order_.resize(count);
  scratch_.resize(count);
  for (Offset key = node.classes == 2 ? 2 : 1; key < width; ++key) {
    if (node.classes > 2 && node.total[key] == 0) continue;
    for (Index run = 0; run < count; ++run)
      scratch_[run] = tallies_[run * width + key] / tallies_[run * width];
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](Index run) { return std::pair(scratch_[run], run); });
    std::ranges::fill(low_, 0);
    low_rows = 0;
    Index best_cut = 0;
    for (Index cut = 1; cut < count; ++cut) {
      move(order_[cut - 1], 1);
      if (improves()) best_cut = cut;
    }
    for (Index place = 0; best_cut > 0 && place < count; ++place)
      split.runs[order_[place]].branch = place >= best_cut;
  }
  return split.gain > -HUGE_VAL;
}

// A chosen split.

void Splitter::tally_branches(const Split& split) {
  tallies_.assign(split.branches * Offset{node_->width}, 0);
  Offset i = 0;
  for (const Split::Run& run : split.runs) {
    for (; i < run.end; ++i) node_->add(entries_[i], &tallies_[run.branch * Offset{node_->width}]);
  }
}

double Splitter::gain_of_branches(Criterion criterion) const {
  double gain = -node_->purity(criterion, node_->total.data());
  for (std::size_t i = 0; i < tallies_.size(); i += node_->width)
    gain += node_->purity(criterion, &tallies_[i]);
  return gain;
}

// log10 of the number of splits that this one was chosen from: Kass's multiplier.
double Splitter::log_choices(const Split& split, bool nominal) const {
  const bool missing = split.present < std::ssize(entries_);
  const auto runs = static_cast<double>(split.runs.size());
  if (nominal && rule_.multiway) return missing ? std::log10(runs - 1) : 0;
  if (nominal) return (runs - 1) * std::log10(2.0) + std::log10(1 - std::exp2(1 - runs));
  Offset cuts = 0;
  for (Offset i = 1; i < split.present; ++i)
    cuts += rank_of(entries_[i]) != rank_of(entries_[i - 1]);
  return std::log10(static_cast<double>(missing ? 2 * cuts + 1 : cuts));
}

}  // namespace nearkin::trees
