// What the dense algorithms and their inner loops pass to each other. Plain data only.
#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace nearkin::simd {

// How the differences of two points, column by column, are folded into one number. The dot
// product is no distance and has no place in the tables, but shares the loop over tiles.
enum Fold : int { kAbsolutes, kSquared, kLargest, kKindsOfFolds, kDotProduct };

// Folds the differences between each of some rows and each point of some strips. A strip holds as
// many points as a vector has lanes, column by column.
template <class T>
struct Tile {
  const T* strips;
  Offset strip_count;
  const T* rows;
  Offset row_count;
  Offset columns;
  const T* weights;  // of each column's term, or null
  T* sums;           // out: row_count x (strip_count * lanes)
};

// A lattice of byte codes. A value's place on it is (value - centre) * scale + last / 2, folded
// back and forth into [0, last].
struct Lattice {
  const double* centre;
  const double* scale;
  Offset columns;
  double last;
};

// Screens a few queries against a run of rows, by the dot products of their codes. Codes go four
// columns to a word, and a strip of rows holds a vector of words for each such group of columns.
struct ScreenPass {
  const std::uint32_t* strips;
  const std::int32_t* biases;  // each row's, added to its products
  Index first_row;
  Index row_count;  // a multiple of ScreenLoop::rows
  Offset groups;
  const std::uint32_t* queries;    // ScreenLoop::queries x groups
  const std::int32_t* thresholds;  // for each query, the least total that passes
  Offset capacity;                 // of each query's part of the next two; row_count + kPadding
  Index* passed_rows;              // out
  std::int32_t* passed_totals;     // out
  Offset* passed;                  // out: how many, for each query
};

}  // namespace nearkin::simd
