#pragma once

#include <algorithm>

#include "core/buffer.hpp"
#include "core/job.hpp"
#include "core/points.hpp"
#include "neighbours/metric.hpp"

namespace nearkin {

// Writes the distance from each of `rows` to each of `others`; `squared` leaves out the Euclidean
// distance's root. Unless `careful`, sums are in T and the values must not overflow it when
// squared.
template <class T>
void pairwise_distances(const Points<T>& rows, const Points<T>& others, const Metric<T>& metric,
                        bool squared, bool careful, T* out, Job& job) {
  const simd::DistanceLoops<T>& loops = metric.loops().distances;
  const Offset columns = rows.columns, stride = others.count;
  const bool by_tiles = metric.folds_exactly() && !careful;
  // Mirroring a block pays once its sums cost more than scattered writes.
  const bool mirrored =
      rows.values == others.values && rows.count == others.count && (columns >= 48 || !by_tiles);
  const Offset width = mirrored ? 192 : 64 * std::clamp<Offset>(1024 / columns, 3, 16);
  const Offset height = mirrored ? width : 24 * std::clamp<Offset>(columns / 4, 1, 8);

  Buffer<T> strips(by_tiles ? Job::blocks(others.count, loops.lanes) * loops.lanes * columns : 0);
  job.for_blocks(by_tiles ? others.count : 0, 64 * (1 + 2048 / columns),
                 [&](Offset begin, Offset end) {
                   pack_strips(
                       end - begin, columns, loops.lanes,
                       [&](Offset i) { return others[begin + i]; }, &strips[begin * columns]);
                 });

  const Offset across = Job::blocks(others.count, width),
               blocks = Job::blocks(rows.count, height) * across;
  // A task is a run of blocks. Threads that wrote side by side would wait on the same fresh pages.
  const Offset run = std::max<Offset>(
      across, (1 << 22) / (height * std::min(width, stride + 16) * (columns + 16)));
  job.for_blocks(blocks, run, [&](Offset first, Offset last) {
    Buffer<T> sums(height * width);
    for (Offset block = first; block < last; ++block) {
      const Offset top = block / across * height, left = block % across * width;
      if (mirrored && left < top) continue;
      if (block % 8 == 7) job.checkpoint();
      const Offset high = std::min(height, rows.count - top),
                   wide = std::min(width, others.count - left);
      const Offset strip_count = Job::blocks(wide, loops.lanes);
      if (by_tiles)
        metric.fold_tile(&strips[left * columns], strip_count, rows[top], high, sums.data());
      T* corner = out + top * stride + left;
      for (Offset i = 0; i < high; ++i) {
        const T* row_sums = &sums[i * strip_count * loops.lanes];
        if (!by_tiles) {
          std::generate_n(corner + i * stride, wide, [&, j = left]() mutable {
            const double distance = metric.distance(rows[top + i], others[j++]);
            return static_cast<T>(squared ? distance * distance : distance);
          });
        } else if (metric.fold() == simd::kSquared && !squared) {
          loops.square_roots(row_sums, wide, corner + i * stride);
        } else {
          std::copy_n(row_sums, wide, corner + i * stride);
        }
      }
      for (Offset j = 0; mirrored && left > top && j < wide; ++j) {
        for (Offset i = 0; i < high; ++i)
          out[(left + j) * stride + top + i] = corner[i * stride + j];
      }
    }
    job.advance(static_cast<double>(last - first) / static_cast<double>(blocks));
  });
}

}  // namespace nearkin
