#pragma once

#include <algorithm>

#include "core/buffer.hpp"
#include "core/denormals.hpp"
#include "core/job.hpp"
#include "core/points.hpp"
#include "simd/loops.hpp"

namespace nearkin::margins {

// Optimises the multipliers of so few rows that their kernel matrix is held. `state` has four rows:
// the multipliers and their pulls, which change, and the lower and upper bounds.
// Returns the number of steps.
template <class T>
Offset optimise(const simd::KernelFunction& function, Points<T> rows, double* state,
                double tolerance, Offset most_steps, const simd::Loops<T>& loops, Job& job) {
  constexpr Offset kRows = 24, kStepsAtOnce = 4096;
  const Offset count = rows.count, columns = rows.columns, lanes = loops.distances.lanes;
  const Offset strip_count = Job::blocks(count, lanes), size = strip_count * lanes;
  Buffer<T> strips(size * columns);
  pack_strips(count, columns, lanes, [&](Offset i) { return rows[i]; }, strips.data());

  // Spare lanes get the bounds 0 and 0, so they never move.
  Buffer<double> kernel(count * size), diagonal(size, 0), padded(4 * size, 0);
  const bool is_small = count * count * (columns + 20) < 4'000'000;
  job.share(Job::blocks(count, kRows), is_small ? 1 : job.threads(), [&](Job::Tasks& tasks) {
    Buffer<T> values(kRows * size);
    for (Offset task; tasks.next(task);) {
      const FlushDenormals flush;
      const Offset first = task * kRows, height = std::min(kRows, count - first);
      loops.margins.kernel_tile(function, {strips.data(), strip_count, rows[first], height, columns,
                                           nullptr, values.data()});
      std::copy_n(values.data(), height * size, &kernel[first * size]);
    }
  });
  for (Offset i = 0; i < count; ++i) diagonal[i] = kernel[i * size + i];
  for (Offset part = 0; part < 4; ++part)
    std::copy_n(state + part * count, count, &padded[part * size]);

  const simd::Subproblem problem{kernel.data(),
                                 diagonal.data(),
                                 &padded[2 * size],
                                 &padded[3 * size],
                                 padded.data(),
                                 &padded[size],
                                 size,
                                 tolerance};
  Offset steps = 0;
  for (Offset taken = kStepsAtOnce; taken == kStepsAtOnce; steps += taken) {
    job.checkpoint();
    const FlushDenormals flush;
    taken = loops.margins.optimise_pairs(problem, std::min(kStepsAtOnce, most_steps - steps));
  }
  for (Offset part = 0; part < 2; ++part)
    std::copy_n(&padded[part * size], count, state + part * count);
  return steps;
}

}  // namespace nearkin::margins
