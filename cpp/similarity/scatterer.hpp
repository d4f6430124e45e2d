#pragma once

#include <algorithm>

#include "core/csr.hpp"
#include "core/top_k.hpp"

namespace nearkin {

// One thread's means to compare a query with every row that shares a column with it.
template <class T>
class Scatterer {
 public:
  // `columns` is the transpose of the rows, and `squares` has each row's sum of squares.
  Scatterer(const CsrView<T>& queries, const CsrView<T>& columns, const T* squares, simd::Sums sums,
            const simd::Formula<T>& formula, const simd::Loops<T>& loops)
      : starts_(queries.starts),
        loops_(loops.similarity[sums]),
        cells_(Offset{columns.columns} * loops_.cell_size, 0),
        touched_(Offset{columns.columns} + simd::kPadding, 0),
        scatter_{columns.starts,  columns.indices, columns.values,
                 queries.indices, queries.values,  queries.entries(),
                 cells_.data(),   touched_.data(), formula} {
    if (sums == simd::kSquares) return;
    for (Offset row = 0; row < columns.columns; ++row) {
      cells_[row * loops_.cell_size + simd::kOtherSquares] = squares[row];
    }
  }

  // `best` must take bursts of simd::kMostCells. The row `self` is left out.
  void add_neighbours(Index query, T query_squares, Index self, TopK<T>& best) {
    const Offset used = loops_.scatter_row(scatter_, starts_[query], starts_[query + 1]);
    for (Offset done = 0; done < used; done += simd::kMostCells) {
      const Offset count = std::min<Offset>(simd::kMostCells, used - done);
      best.append([&](T floor, T* scores, Index* indices) {
        return loops_.harvest_cells(scatter_, &touched_[done], count, self, query_squares, floor,
                                    scores, indices);
      });
    }
  }

 private:
  const Offset* starts_;
  const simd::SimilarityLoops<T>& loops_;
  Buffer<T> cells_;
  Buffer<Index> touched_;
  const simd::Scatter<T> scatter_;
};

}  // namespace nearkin
