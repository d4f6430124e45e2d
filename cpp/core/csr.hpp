#pragma once

#include <span>

#include "core/buffer.hpp"
#include "core/types.hpp"

namespace nearkin {

// Compressed sparse rows that someone else owns.
template <class T>
struct CsrView {
  const Offset* starts;
  const Index* indices;
  const T* values;
  Index rows;
  Index columns;

  Offset entries() const { return starts[rows]; }
  Offset length(Index row) const { return starts[row + 1] - starts[row]; }
  std::span<const Index> indices_of(Index row) const {
    return {indices + starts[row], indices + starts[row + 1]};
  }
};

// How many average rows hold this many entries: the size for a block of work.
template <class T>
Offset rows_holding(Offset entries, const CsrView<T>& matrix) {
  return 1 + entries * matrix.rows / (matrix.entries() + matrix.rows + 1);
}

template <class T>
struct Csr {
  Buffer<Offset> starts;
  Buffer<Index> indices;
  Buffer<T> values;
  Index columns = 0;

  CsrView<T> view() const {
    const auto rows = static_cast<Index>(starts.size() - 1);
    return {starts.data(), indices.data(), values.data(), rows, columns};
  }
};

}  // namespace nearkin
