#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "core/job.hpp"
#include "core/types.hpp"

namespace nearkin {

// Writes a matrix, row by row, from its columns: where each starts, and its stride in bytes.
template <class T>
void stack_columns(std::span<const std::pair<const char*, Offset>> columns, Offset rows, T* matrix,
                   Job& job) {
  constexpr Offset kRows = 128;  // whose lines stay in the cache while each column crosses them
  const Offset width = std::ssize(columns);
  job.for_blocks(rows, kRows * (1 + 4096 / width), [&](Offset begin, Offset end) {
    for (; begin < end; begin += kRows) {
      const Offset last = std::min(begin + kRows, end);
      for (Offset column = 0; column < width; ++column) {
        const auto [start, stride] = columns[column];
        for (Offset row = begin; row < last; ++row) {
          std::memcpy(matrix + row * width + column, start + row * stride, sizeof(T));
        }
      }
    }
  });
}

}  // namespace nearkin
