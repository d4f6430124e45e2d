#pragma once

#include <cstdint>

#include "simd/tree_types.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

inline Offset best_cut(const double* weights, double* sums, Offset count,
                       const CutContest& contest) {
  constexpr int lanes = kLanes<double>;
  const auto [total, least_weight, to_beat, margin] = contest;
  const Vec<double> none = splat(-__builtin_inf());
  Vec<double> best = none, left = static_cast<double>(count) - lane_numbers<double>();
  for (Offset i = 0; i < count; i += lanes, left -= lanes) {
    const Vec<double> low = load(weights + i), high = total - low, sum = load(sums + i);
    const Vec<double> lighter = left > 0 ? min(low, high) : none;
    const Vec<double> score = lighter >= least_weight ? sum * sum / (low * high) : none;
    store(score, sums + i);
    best = max(score, best);
  }
  if (!bits(best > to_beat)) return -1;
  const double tied = highest(best) - margin;
  for (Offset i = 0;; i += lanes) {
    const Vec<double> score = load(sums + i);
    if (const auto found = bits(score >= tied) & bits(score > to_beat))
      return i + __builtin_ctz(found);
  }
}

inline void part_in_two(std::uint64_t* entries, Offset count, const std::uint8_t* sides,
                        std::uint64_t* scratch) {
  constexpr int lanes = kLanes<std::uint64_t>;
  constexpr std::uint32_t all = (1 << lanes) - 1;
  std::uint64_t *low = entries, *high = scratch;
  Offset i = 0;
  for (; lanes > 2 && i + lanes <= count; i += lanes) {
    std::uint32_t set = 0;
    for (int lane = lanes; lane-- > 0;)
      set = 2 * set + sides[static_cast<std::uint32_t>(entries[i + lane])];
    const auto some = load(entries + i);
    low += store_chosen(some, set ^ all, low);
    high += store_chosen(some, set, high);
  }
  for (; i < count; ++i) {
    const std::uint64_t entry = entries[i], side = sides[static_cast<std::uint32_t>(entry)];
    *low = *high = entry;
    low += 1 - side;
    high += side;
  }
  __builtin_memcpy(low, scratch, (high - scratch) * sizeof *scratch);
}

}  // namespace
}  // namespace nearkin::simd
