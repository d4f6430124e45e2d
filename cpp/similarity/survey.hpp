// What the values of a matrix allow: which sums a pair needs, and whether bytes can hold them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>

#include "core/csr.hpp"
#include "core/job.hpp"
#include "simd/loops.hpp"

namespace nearkin {

template <class T>
struct Survey {
  Buffer<T> squares;  // each row's sum
  T lowest = std::numeric_limits<T>::max();
  T highest = std::numeric_limits<T>::lowest();
};

template <class T>
Survey<T> survey(const CsrView<T>& rows, const simd::Loops<T>& loops, Job& job) {
  Survey<T> result{Buffer<T>(rows.rows)};
  std::mutex mutex;
  job.for_blocks(rows.rows, rows_holding(1 << 17, rows), [&](Offset begin, Offset end) {
    for (Offset row = begin; row < end; ++row) {
      result.squares[row] = loops.sum_of_squares(rows.values + rows.starts[row], rows.length(row));
    }
    const Offset first = rows.starts[begin];
    const auto range = loops.range(rows.values + first, rows.starts[end] - first);
    const std::scoped_lock lock(mutex);
    result.lowest = std::min(result.lowest, range.lowest);
    result.highest = std::max(result.highest, range.highest);
  });
  return result;
}

// Values that are all `step` times a whole number from 0 to 15, as stars and half stars are.
template <class T>
struct Levels {
  Buffer<std::uint8_t> of_entry;
  T step;
  int highest;
};

template <class T>
std::optional<Levels<T>> as_levels(const CsrView<T>& rows, const Survey<T>& survey,
                                   const simd::Loops<T>& loops, Job& job) {
  if (survey.lowest < 0 || survey.highest <= 0) return std::nullopt;
  Levels<T> levels{Buffer<std::uint8_t>(rows.entries()), 0, 0};
  // A power of two as the step keeps scaling exact. The coarsest that fits gives the lowest levels,
  // of which the most can be added in one byte; a step that does not fit mostly fails at once.
  for (levels.step = std::ldexp(T{1}, std::ilogb(survey.highest));
       survey.highest / levels.step <= simd::kHighestLevel; levels.step /= 2) {
    std::atomic<bool> fits = true;
    job.for_blocks(rows.entries(), 1 << 17, [&](Offset begin, Offset end) {
      if (fits && !loops.to_levels(rows.values + begin, end - begin, 1 / levels.step,
                                   &levels.of_entry[begin])) {
        fits = false;
      }
    });
    levels.highest = static_cast<int>(survey.highest / levels.step);
    if (fits) return levels;
  }
  return std::nullopt;
}

}  // namespace nearkin
