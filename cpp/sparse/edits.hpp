// Single passes over a sparse matrix, to check it and to change a few of its rows.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"

namespace nearkin {

inline constexpr Offset kEntriesInBlock = 1 << 18;

// Whether each row's indices rise and lie within the columns. The starts must be sound.
template <class T>
bool is_canonical(const CsrView<T>& matrix, Job& job) {
  std::atomic<bool> is_sound = true;
  job.for_blocks(matrix.rows, rows_holding(kEntriesInBlock, matrix), [&](Offset begin, Offset end) {
    const Index* const indices = matrix.indices;
    const Offset first = matrix.starts[begin], last = matrix.starts[end];
    if (first == last) return;
    // Counted over all entries, which vectorises, and then taken back where a row begins.
    const auto columns = static_cast<std::uint32_t>(matrix.columns);
    const auto is_outside = [=](Index index) {
      return static_cast<std::uint32_t>(index) >= columns;
    };
    Offset faults = is_outside(indices[first]);
    for (Offset e = first + 1; e < last; ++e)
      faults += is_outside(indices[e]) + (indices[e] <= indices[e - 1]);
    for (Offset row = begin; row < end; ++row) {
      const Offset e = matrix.starts[row];
      if (e > first && e < matrix.starts[row + 1]) faults -= indices[e] <= indices[e - 1];
    }
    if (faults) is_sound = false;
  });
  return is_sound;
}

// Row r is row sources[r] of `first` with `second` below it, or is empty where that is -1.
// `moves`, unless null, gives the new place of each column of `first`, and rises.
template <class T>
Csr<T> gather_rows(const CsrView<T>& first, const Index* moves, const CsrView<T>& second,
                   std::span<const Index> sources, Job& job) {
  const Offset rows = std::ssize(sources);
  const auto locate = [&](Index row) {
    return row < first.rows ? std::pair{&first, row} : std::pair{&second, row - first.rows};
  };
  Csr<T> result{Buffer<Offset>(rows + 1), {}, {}, second.columns};
  Offset entries = result.starts[0] = 0;
  for (Offset row = 0; row < rows; ++row) {
    const auto [matrix, own] = locate(sources[row]);
    result.starts[row + 1] = entries += own < 0 ? 0 : matrix->length(own);
  }
  result.indices = Buffer<Index>(entries);
  result.values = Buffer<T>(entries);

  job.for_blocks(
      rows, rows_holding(4 * kEntriesInBlock, result.view()), [&](Offset row, Offset end) {
        while (row < end) {
          const auto [matrix, own] = locate(sources[row]);
          const Offset to = result.starts[row++];
          if (own < 0) continue;
          // Rows that stay together are one copy.
          while (row < end && sources[row] == sources[row - 1] + 1 && sources[row] != first.rows)
            ++row;
          const Offset from = matrix->starts[own], count = result.starts[row] - to;
          std::copy_n(matrix->values + from, count, result.values.data() + to);
          const Index* indices = matrix->indices + from;
          if (moves && matrix == &first) {
            std::transform(indices, indices + count, result.indices.data() + to,
                           [&](Index column) { return moves[column]; });
          } else {
            std::copy_n(indices, count, result.indices.data() + to);
          }
        }
      });
  return result;
}

// The rising places of the entries whose column is wanted.
template <class T>
Buffer<Offset> entries_in(const CsrView<T>& matrix, const bool* is_wanted, Job& job) {
  std::vector<std::vector<Offset>> parts(Job::blocks(matrix.entries(), kEntriesInBlock));
  job.for_blocks(matrix.entries(), kEntriesInBlock, [&](Offset begin, Offset end) {
    std::vector<Offset> found;
    const Index* const indices = matrix.indices;
    const bool* const wanted = is_wanted;
    for (Offset e = begin; e < end; ++e) {
      if (wanted[indices[e]]) [[unlikely]]
        found.push_back(Offset{e});
    }
    parts[begin / kEntriesInBlock] = std::move(found);
  });
  Offset count = 0;
  for (const auto& part : parts) count += std::ssize(part);
  Buffer<Offset> places(count);
  Offset* out = places.data();
  for (const auto& part : parts) out = std::ranges::copy(part, out).out;
  return places;
}

// Each column's sum of squares. The two halves do not depend on the threads, so neither do the
// bits.
template <class T>
Buffer<double> column_squares(const CsrView<T>& matrix, Job& job) {
  const Offset half = std::max(Job::blocks(matrix.entries(), 2), kEntriesInBlock);
  Buffer<double> sums[2] = {Buffer<double>(matrix.columns, 0), Buffer<double>(matrix.columns, 0)};
  job.for_blocks(matrix.entries(), half, [&](Offset begin, Offset end) {
    double* const own = sums[begin / half].data();
    for (Offset e = begin; e < end; ++e) {
      own[matrix.indices[e]] += double{matrix.values[e]} * matrix.values[e];
    }
  });
  for (Index column = 0; column < matrix.columns; ++column) sums[0][column] += sums[1][column];
  return std::move(sums[0]);
}

}  // namespace nearkin
