#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"

namespace nearkin {

// The transpose, with sorted indices, of the matrix whose row r is row source(r) of `matrix`, or is
// empty where that is -1. No row may be the source of two.
//
// A counting sort in which each thread takes a stretch of rows and has its own cursor in every
// column, so that no two write to the same place.
template <class T, class Source>
Csr<T> transpose(const CsrView<T>& matrix, const Source& source, Job& job) {
  // Enough entries for each part to be worth a thread, and to outweigh its cursors in memory.
  const Offset least_part = std::max<Offset>(1 << 16, 4 * Offset{matrix.columns});
  const Offset parts = std::clamp<Offset>(matrix.entries() / least_part, 1, job.threads());
  const auto first_row = [&](Offset part) {
    if (part == parts) return matrix.rows;
    const Offset entry = matrix.entries() * part / parts;
    return static_cast<Index>(std::lower_bound(matrix.starts, matrix.starts + matrix.rows, entry) -
                              matrix.starts);
  };
  const auto start_of = [&](Offset row) {
    const Index from = row < matrix.rows ? source(static_cast<Index>(row)) : -1;
    return matrix.starts[std::max(from, 0)];
  };
  // Calls visit(row, entry, an entry soon to come). Sources may lie anywhere, so are fetched ahead.
  const auto for_each_entry = [&](Offset part, const auto& visit) {
    const Offset last = matrix.entries() - 1;
    for (Index row = first_row(part), end = first_row(part + 1); row < end; ++row) {
      if (row % 1024 == 0) job.checkpoint();
      const Index from = source(row);
      if (from < 0) continue;
      const Offset later = start_of(Offset{row} + 8), stop = matrix.starts[from + 1];
      for (Offset e = later; e < later + 24; e += 8) {
        __builtin_prefetch(matrix.indices + std::min(e, last + 1));
        __builtin_prefetch(matrix.values + std::min(e, last + 1));
      }
      const Offset gap = start_of(Offset{row} + 1) - stop;
      for (Offset e = matrix.starts[from]; e < stop; ++e)
        visit(row, e, std::min(e + 16 + (e + 16 < stop ? 0 : gap), last));
    }
  };

  std::vector<Buffer<Offset>> cursors(parts);
  job.for_blocks(parts, 1, [&](Offset part, Offset) {
    Offset* counts = (cursors[part] = Buffer<Offset>(matrix.columns, 0)).data();
    for_each_entry(part, [&](Index, Offset e, Offset) { ++counts[matrix.indices[e]]; });
  });

  Csr<T> result;
  result.columns = matrix.rows;
  result.starts = Buffer<Offset>(Offset{matrix.columns} + 1);
  Offset entries = 0;
  for (Index column = 0; column < matrix.columns; ++column) {
    result.starts[column] = entries;
    for (auto& cursor : cursors) entries += std::exchange(cursor[column], entries);
  }
  result.starts[matrix.columns] = entries;
  result.indices = Buffer<Index>(entries);
  result.values = Buffer<T>(entries);

  job.for_blocks(parts, 1, [&](Offset part, Offset) {
    Offset* cursor = cursors[part].data();
    Index* indices = result.indices.data();
    T* values = result.values.data();
    for_each_entry(part, [&](Index row, Offset e, Offset soon) {
      const Offset coming = cursor[matrix.indices[soon]];
      __builtin_prefetch(indices + coming, 1);
      __builtin_prefetch(values + coming, 1);
      const Offset place = cursor[matrix.indices[e]]++;
      indices[place] = row;
      values[place] = matrix.values[e];
    });
  });
  return result;
}

template <class T>
Csr<T> transpose(const CsrView<T>& matrix, Job& job) {
  return transpose(matrix, [](Index row) { return row; }, job);
}

}  // namespace nearkin
