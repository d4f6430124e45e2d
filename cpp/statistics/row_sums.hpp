#pragma once

#include <algorithm>
#include <span>

#include "core/buffer.hpp"
#include "core/job.hpp"

namespace nearkin {

// Adds up what all rows give to `totals`. `add(begin, end, sums)` costs about `work` a row.
// The parts depend only on the sizes and are added in order, so threads change no bit.
template <class Add>
void sum_over_rows(std::int64_t rows, double work, std::span<double> totals, Job& job,
                   const Add& add) {
  constexpr double kWorkPerPart = 2e5, kMostParts = 64, kMostSums = 4e6;
  const std::int64_t size = std::ssize(totals), stride = Job::blocks(size, 16) * 16;
  // A part must also outweigh the clearing and adding of its own sums.
  const double worth = rows * work / std::max(kWorkPerPart, 80.0 * size);
  const auto parts =
      static_cast<std::int64_t>(std::max(1.0, std::min({worth, kMostParts, kMostSums / size})));
  const std::int64_t block = Job::blocks(rows, parts);
  Buffer<double> sums(parts * stride, 0);
  job.for_blocks(rows, block, [&](std::int64_t begin, std::int64_t end) {
    add(begin, end, &sums[begin / block * stride]);
    job.advance(static_cast<double>(end - begin) / rows);
  });
  std::ranges::fill(totals, 0);
  for (std::int64_t part = 0; part < parts; ++part) {
    for (std::int64_t i = 0; i < size; ++i) totals[i] += sums[part * stride + i];
  }
}

}  // namespace nearkin
