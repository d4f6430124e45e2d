#pragma once

#include <algorithm>

#include "core/points.hpp"
#include "simd/loops.hpp"
#include "statistics/row_sums.hpp"

namespace nearkin {

// With u = (row - origin, 1), the sums over the rows of weight * u u' and of u times each series.
template <class T>
struct CrossProducts {
  Points<T> rows;
  bool by_column;  // the rows' values are stored column after column, as a frame's are
  const double* origin;
  const double* weights;  // null if only the series' sums are wanted
  const double* series;   // each as long as the rows
  Offset series_count;

  Offset height() const { return rows.columns + 1; }
  Offset square() const { return weights ? height() : 0; }
  Offset width() const { return square() + series_count; }

  // Some rows, one after another. `room` holds as many, if they are stored otherwise.
  const T* block(Offset first, Offset count, T* room) const {
    if (!by_column) return rows[first];
    for (Offset column = 0; column < rows.columns; ++column) {
      const T* values = rows.values + column * rows.count + first;
      for (Offset row = 0; row < count; ++row) room[row * rows.columns + column] = values[row];
      for (Offset row = 0; row < count; row += 64 / sizeof(T))
        __builtin_prefetch(values + count + row);
    }
    return room;
  }
};

// Writes height x width sums. Products are taken, and added up within a block, as type Sum.
template <class T, class Sum>
void cross_products(const CrossProducts<T>& c, const simd::CentreRows<T, Sum> centre,
                    const simd::NetworkLoops<Sum>& loops, double* result, Job& job) {
  const Offset lanes = loops.lanes, height = c.height(), square = c.square();
  const auto padded = [&](Offset size) { return (Job::blocks(size, lanes) | 1) * lanes; };
  const Offset a_stride = padded(height), stride = padded(c.width());
  const Offset width = Job::blocks(c.width(), lanes) * lanes;
  // Narrow blocks stay in the first cache; wide ones must outweigh the traffic of their sums.
  const Offset depth = height > 80 ? 128 : 32, span = sizeof(Sum) == 4 ? 8 * depth : c.rows.count;

  // Only the upper triangle: above each panel's corner, and then a staircase within it.
  const auto add_block = [&](const Sum* a, const Sum* b, Offset count, Sum* sums) {
    const auto add = [&](Offset top, Offset bottom, Offset left, Offset right) {
      bottom = std::min(bottom, height);
      if (top >= bottom) return;
      loops.multiply({a + top, 1, a_stride, b + left, stride, sums + top * stride + left, stride,
                      bottom - top, count, static_cast<int>(right - left), true, nullptr, 0});
    };
    for (Offset right = width; right > 0; right -= loops.panel) {
      const Offset left = std::max<Offset>(right - loops.panel, 0);
      add(0, square ? left : height, left, right);
      for (Offset step = left; square && step < right; step += lanes) {
        add(step, step + lanes, step, right);
      }
    }
  };

  Buffer<double> totals(height * stride);
  const double work = height * (4.0 + width / 8.0);
  sum_over_rows(c.rows.count, work, totals.span(), job, [&](Offset begin, Offset end, double* to) {
    Buffer<Sum> a(depth * a_stride, 0), b(depth * stride, 0), sums(totals.size());
    Buffer<T> room(c.by_column ? depth * c.rows.columns : 0);
    for (; begin < end; begin += span) {
      std::ranges::fill(sums.span(), 0);
      for (Offset first = begin, last = std::min(begin + span, end); first < last; first += depth) {
        const Offset count = std::min(depth, last - first);
        centre(c.block(first, count, room.data()), count, c.rows.columns, c.origin,
               c.weights ? c.weights + first : nullptr, a.data(), a_stride, b.data(), stride);
        for (Offset s = 0; s < c.series_count; ++s) {
          for (Offset row = 0; row < count; ++row) {
            b[row * stride + square + s] =
                static_cast<Sum>(c.series[s * c.rows.count + first + row]);
          }
        }
        add_block(a.data(), b.data(), count, sums.data());
        if (height > 80) job.checkpoint();
      }
      for (Offset i = 0; i < totals.size(); ++i) to[i] += sums[i];
    }
  });
  for (Offset i = 0; i < height; ++i) {
    for (Offset j = 0; j < c.width(); ++j) {
      result[i * c.width() + j] = square && j < i ? totals[j * stride + i] : totals[i * stride + j];
    }
  }
}

}  // namespace nearkin
