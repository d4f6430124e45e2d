#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace nearkin::simd {

// A cut with the weight w and the deviations S on its low side scores S^2 / (w (total - w)).
struct CutContest {
  double total;
  double least_weight;  // of either side, and positive
  double to_beat;
  double margin;  // scores closer than this are tied
};

struct TreeLoops {
  // Replaces the sums by the cuts' scores, with padding. Returns the place of the first that ties
  // with the highest, or -1 if none beats the contest's.
  Offset (*best_cut)(const double* weights, double* sums, Offset count, const CutContest&);
  // A stable partition by each entry's side, 0 or 1, which is at its low 32 bits in `sides`.
  // `scratch` is as long as `entries`, with padding.
  void (*part_in_two)(std::uint64_t* entries, Offset count, const std::uint8_t* sides,
                      std::uint64_t* scratch);
};

}  // namespace nearkin::simd
