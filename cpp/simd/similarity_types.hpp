// What the similarity algorithm and its inner loops pass to each other. Plain data only.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/types.hpp"

namespace nearkin::simd {

// What is summed over the columns that two rows share.
enum Sums : int {
  kProducts,  // the products alone: enough where all values are positive and no count is needed
  kCounts,    // also the number of shared columns
  kSquares,   // also each row's squares, for co-rated norms
  kKindsOfSums
};

// How a pair's sums become its similarity.
template <class T>
struct Formula {
  bool jaccard;
  bool all_ones;  // so the sum of products is also the count
  T shrinkage;
  T min_overlap;
};

// A panel holds a few rows densely: for each column, one line with a lane for each of those rows.
// Real lanes are +0.0 where the row has no entry; a stored zero is -0.0. Byte lanes are 0 where the
// row has no entry, else a level from 0 to 15, plus kPresent if counts are summed.
inline constexpr int kByteLanes = 64;
inline constexpr std::uint8_t kPresent = 0x10;
inline constexpr int kHighestLevel = 15;

// Lane l of a byte panel is at place (l * kBytePlace) % 64 + (l * kBytePlace) / 64 of its line.
inline constexpr int kBytePlace = 4;

// The entries of a sparse row, or those within one block of columns.
struct Stretch {
  Offset begin;
  Offset end;
};

// Adds a stretch of each of some sparse rows to their sums with the rows of a panel.
template <class T, class Value>
struct PanelPass {
  const Value* lines;
  const Index* indices;
  const Value* values;
  Offset entries;     // in those two, to bound prefetching
  int highest_level;  // for bytes
  T product_unit;     // for bytes: the worth of a product of levels
  Formula<T> formula;

  const Stretch* stretches;
  int row_count;
  void* partials;  // where sums wait between stretches
  bool resume;     // start from those, not from zero
  bool finish;     // score the pairs, and do not keep the sums

  // For finishing.
  const T* lane_squares;
  const T* lane_floors;
  const T* row_squares;
  const T* row_floors;
  T* scores;                 // out: row_count x lanes
  std::uint64_t* for_row;    // out, for each row: the lanes whose score reaches the row's floor
  std::uint64_t* for_lanes;  // out, for each row: the lanes whose score reaches their own floor
};

// Compares one row with every row that shares a column with it, by way of the transposed matrix.
// Each other row has a cell; the cells are zero between rows, but for the other row's sum of
// squares, which rides along to save a cache miss.
enum CellField : int { kProduct, kOtherSquares, kCount, kOwnSquares };

// A cell of real values has one for each field. One of levels is a word that packs the first three.
template <class Value>
using CellPart = std::conditional_t<sizeof(Value) == 1, std::uint64_t, Value>;
inline constexpr int kFieldBits = 21;
inline constexpr std::uint64_t kFullField = (1 << kFieldBits) - 1;

inline constexpr int kMostCells = 512;  // that one call harvests

template <class T, class Value>
struct Scatter {
  const Offset* column_starts;
  const Index* column_rows;
  const Value* column_values;
  const Index* indices;
  const Value* values;
  Offset entries;  // in `indices`, to bound prefetching
  CellPart<Value>* cells;
  Index* touched;  // out: each row whose cell is in use
  T product_unit;  // for levels: the worth of a product of two
  Formula<T> formula;
};

}  // namespace nearkin::simd
