// A kernel function's values are computed where they are used and never stored: with few columns
// that is faster than fetching them from memory.
#pragma once

#include <algorithm>

#include "core/buffer.hpp"
#include "core/denormals.hpp"
#include "core/job.hpp"
#include "core/points.hpp"
#include "simd/loops.hpp"

namespace nearkin::margins {

// For each row of `factors`, which has one for each centre, writes a row of sums: for each of
// `rows`, its kernel values with the centres, times their factors.
template <class T>
void kernel_sums(const simd::KernelFunction& function, Points<T> rows, Points<T> centres,
                 Points<double> factors, const simd::Loops<T>& loops, double* sums, Job& job) {
  constexpr Offset kCentres = 48;
  const Offset lanes = loops.distances.lanes, block = 4 * lanes, columns = rows.columns;
  const Offset blocks = Job::blocks(rows.count, block);
  const bool is_small = static_cast<double>(rows.count) * centres.count * (columns + 20) < 4e6;
  job.share(blocks, is_small ? 1 : job.threads(), [&](Job::Tasks& tasks) {
    Buffer<T> strips(block * columns), values(kCentres * block);
    Buffer<double> totals(factors.count * block);
    for (Offset task; tasks.next(task); job.advance(1.0 / blocks)) {
      const FlushDenormals flush;
      const Offset first = task * block, count = std::min(block, rows.count - first);
      const Offset strip_count = Job::blocks(count, lanes);
      pack_strips(count, columns, lanes, [&](Offset i) { return rows[first + i]; }, strips.data());
      std::ranges::fill(totals.span(), 0);
      for (Offset centre = 0; centre < centres.count; centre += kCentres) {
        const Offset height = std::min(kCentres, centres.count - centre);
        loops.margins.kernel_tile(function, {strips.data(), strip_count, centres[centre], height,
                                             columns, nullptr, values.data()});
        for (Offset f = 0; f < factors.count; ++f) {
          loops.margins.add_multiples(values.data(), height, strip_count * lanes,
                                      factors[f] + centre, &totals[f * block]);
        }
      }
      for (Offset f = 0; f < factors.count; ++f) {
        std::copy_n(&totals[f * block], count, sums + f * rows.count + first);
      }
    }
  });
}

}  // namespace nearkin::margins
