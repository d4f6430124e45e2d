#pragma once

#include <algorithm>
#include <cstdint>

#include "core/csr.hpp"
#include "core/top_k.hpp"

namespace nearkin {

// One thread's means to compare a query with every row that shares a column with it.
template <class T, class Value>
class Scatterer {
 public:
  // `columns` is the transpose of the rows, and `squares` has each row's sum of squares. Where the
  // values are levels, `product_unit` is the worth of a product of two.
  Scatterer(const CsrView<Value>& queries, const CsrView<Value>& columns, const T* squares,
            simd::Sums sums, const simd::Formula<T>& formula,
            const simd::ScatterLoop<T, Value>& loop, T product_unit = 1)
      : starts_(queries.starts),
        loop_(loop),
        cells_(Offset{columns.columns} * loop.cell_size, 0),
        touched_(Offset{columns.columns} + simd::kPadding, 0),
        scatter_{
            columns.starts,    columns.indices, columns.values,  queries.indices, queries.values,
            queries.entries(), cells_.data(),   touched_.data(), product_unit,    formula} {
    if (sums == simd::kSquares) return;
    for (Offset row = 0; row < columns.columns; ++row) {
      if constexpr (sizeof(Value) == 1) {
        // A row whose squares overflow the field is not among the columns, so its cell is not read.
        const auto units = static_cast<std::uint64_t>(squares[row] / product_unit);
        cells_[row] = units << simd::kOtherSquares * simd::kFieldBits;
      } else {
        cells_[row * loop.cell_size + simd::kOtherSquares] = squares[row];
      }
    }
  }

  // `best` must take bursts of simd::kMostCells. The row `self` is left out.
  void add_neighbours(Index query, T query_squares, Index self, TopK<T>& best) {
    const Offset used = loop_.scatter_row(scatter_, starts_[query], starts_[query + 1]);
    for (Offset done = 0, count; done < used; done += count) {
      // Short bursts first raise the floor, so that little of the long ones has to be selected
      // from.
      count = std::min<Offset>({simd::kMostCells, used - done, 96 + 4 * done});
      best.append([&](T floor, T* scores, Index* indices) {
        return loop_.harvest_cells(scatter_, &touched_[done], count, self, query_squares, floor,
                                   scores, indices);
      });
    }
  }

 private:
  const Offset* starts_;
  const simd::ScatterLoop<T, Value>& loop_;
  Buffer<simd::CellPart<Value>> cells_;
  Buffer<Index> touched_;
  const simd::Scatter<T, Value> scatter_;
};

}  // namespace nearkin
