#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"
#include "simd/similarity_types.hpp"

namespace nearkin {

// The rows in the order in which they pass a panel, which is longest first.
//
// A large panel read at random is bound by memory. So its columns come in blocks that fit the
// second-level cache, and the rows that are long enough to pay for it pass one block at a time.
template <class T>
struct Procession {
  std::span<const Index> order;
  std::vector<simd::Stretch> whole;
  std::vector<T> squares;
  Index columns;
  Offset block_columns;
  Offset blocks;
  Index long_rows = 0;
  Buffer<simd::Stretch> pieces;  // blocks x long_rows

  Procession(const CsrView<T>& rows, std::span<const Index> longest_first, const T* row_squares,
             Offset line_bytes, Job& job)
      : order(longest_first),
        columns(rows.columns),
        block_columns(kBlockBytes / line_bytes),
        blocks(Job::blocks(columns, block_columns)) {
    for (const Index row : order) {
      whole.push_back({rows.starts[row], rows.starts[row + 1]});
      squares.push_back(row_squares[row]);
      long_rows += blocks > kMostUncut && rows.length(row) >= kLeastPiece * blocks;
    }
    pieces = Buffer<simd::Stretch>(blocks * long_rows);
    job.for_blocks(long_rows, 256, [&](Offset first, Offset last) {
      for (Offset rank = first; rank < last; ++rank) {
        for (Offset block = 0, begin = whole[rank].begin, end; block < blocks;
             ++block, begin = end) {
          end = std::lower_bound(rows.indices + begin, rows.indices + whole[rank].end,
                                 (block + 1) * block_columns) -
                rows.indices;
          pieces[block * long_rows + rank] = {begin, end};
        }
      }
    });
  }

  Index size() const { return static_cast<Index>(order.size()); }

 private:
  static constexpr Offset kBlockBytes = 512 << 10;
  static constexpr Offset kMostUncut = 6;    // blocks: popular columns keep so small a panel cached
  static constexpr Offset kLeastPiece = 16;  // entries of a long row in an average block
};

}  // namespace nearkin
