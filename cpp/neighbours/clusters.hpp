#pragma once

#include <algorithm>

#include "core/buffer.hpp"
#include "core/job.hpp"
#include "core/points.hpp"
#include "neighbours/metric.hpp"

namespace nearkin {

// One round of k-means. Writes each row's nearest centre, the lower on a tie, and its squared
// distance. `totals` gets a row for each centre: the weighted sum of its rows, then their weight.
template <class T>
void assign_to_centres(const Points<T>& rows, const double* weights, const Points<T>& centres,
                       const simd::Loops<T>& all_loops, Index* labels, T* squares, double* totals,
                       Job& job) {
  const Metric<T> metric(2, {}, rows.columns, all_loops);
  const simd::DistanceLoops<T>& loops = all_loops.distances;
  const Offset columns = rows.columns,
               stride = Job::blocks(columns + 1, 8) * 8;  // whole cache lines
  const Offset size = centres.count * stride;
  const Offset strip_count = Job::blocks(centres.count, loops.lanes),
               width = strip_count * loops.lanes;
  Buffer<T> strips(width * columns);
  pack_strips(
      centres.count, columns, loops.lanes, [&](Offset i) { return centres[i]; }, strips.data());

  // Each part has its own totals. Parts depend on the shapes alone, so threads change no bit.
  const Offset work = rows.count * (width + 32) * columns;
  const Offset most_parts =
      std::clamp<Offset>(std::min<Offset>(work >> 21, rows.count / centres.count / 8), 1, 128);
  const Offset part_rows = std::max<Offset>(1, Job::blocks(rows.count, most_parts));
  const Offset parts = Job::blocks(rows.count, part_rows), tile_rows = 12 * (1 + 256 / width);
  Buffer<double> part_totals(parts * size, 0);
  job.for_blocks(rows.count, part_rows, [&](Offset begin, Offset end) {
    Buffer<T> sums(tile_rows * width);
    for (Offset row = begin, tile = 1; row < end; row += tile_rows, ++tile) {
      if (tile % 64 == 0) job.checkpoint();
      const Offset count = std::min(tile_rows, end - row);
      metric.fold_tile(strips.data(), strip_count, rows[row], count, sums.data());
      loops.row_minima(sums.data(), count, width, labels + row, squares + row);
      loops.add_rows(rows[row], count, columns, labels + row, weights + row,
                     &part_totals[begin / part_rows * size], stride);
    }
  });
  std::fill_n(totals, centres.count * (columns + 1), 0);
  for (Offset part = 0; part < parts; ++part) {
    for (Offset centre = 0; centre < centres.count; ++centre) {
      const double* own = &part_totals[part * size + centre * stride];
      for (Offset i = 0; i <= columns; ++i) totals[centre * (columns + 1) + i] += own[i];
    }
  }
}

}  // namespace nearkin
