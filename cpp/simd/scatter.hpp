// Sparse rows against sparse rows, through the transposed matrix.
#pragma once

#include "simd/pair_formula.hpp"

namespace nearkin::simd {
namespace {

// Adds the entries [begin, end) of one row to the cells. Returns how many cells are in use.
template <class T, Sums sums>
Offset scatter_row(const Scatter<T>& scatter, Offset begin, Offset end) {
  const Scatter<T> s = scatter;  // a copy that stores to the cells cannot alias
  Offset used = 0;
  for (Offset e = begin; e < end; ++e) {
    __builtin_prefetch(s.column_starts + s.indices[min(e + 12, s.entries - 1)]);
    const Offset coming = s.column_starts[s.indices[min(e + 6, s.entries - 1)]];
    __builtin_prefetch(s.column_rows + coming);
    __builtin_prefetch(s.column_values + coming);
    __builtin_prefetch(s.column_rows + coming + 16);
    __builtin_prefetch(s.column_values + coming + 64 / sizeof(T));

    const T own = s.values[e];
    const Offset stop = s.column_starts[s.indices[e] + 1];
    for (Offset f = s.column_starts[s.indices[e]]; f < stop; ++f) {
      const Index row = s.column_rows[f];
      s.touched[used] = row;
      const T other = s.column_values[f];
      T* cell = s.cells + Offset{row} * kCellSize<sums>;
      used += cell[sums == kProducts ? kProduct : kCount] <= 0;
      cell[kProduct] += own * other;
      if (sums != kProducts) cell[kCount] += 1;
      if (sums == kSquares) {
        cell[kOwnSquares] += own * own;
        cell[kOtherSquares] += other * other;
      }
    }
  }
  return used;
}

// Scores and clears up to kMostCells cells. Writes the pairs that reach `floor`, but for `self`,
// and returns how many they are.
template <class T, Sums sums>
Offset harvest_cells(const Scatter<T>& scatter, const Index* touched, Offset count, Index self,
                     T own_squares, T floor, T* scores, Index* indices) {
  constexpr int size = kCellSize<sums>, lanes = kLanes<T>;
  T* const cells = scatter.cells;
  alignas(kVectorBytes) T fields[4][kMostCells + lanes];
  for (Offset i = 0; i < count; ++i) {
    T* cell = cells + Offset{touched[i]} * size;
    for (int field = 0; field < (sums == kCounts ? 3 : size); ++field) {
      fields[field][i] = cell[field];
      if (field != kOtherSquares || sums == kSquares) cell[field] = 0;
    }
  }
  for (auto& field : fields) store(Vec<T>{}, field + count);  // pairs that share nothing

  Offset kept = 0;
  for (Offset i = 0; i < count; i += lanes) {
    PairSums<T> pair{
        load(fields[kProduct] + i), {}, splat(own_squares), load(fields[kOtherSquares] + i)};
    if (sums != kProducts) pair.count = load(fields[kCount] + i);
    if (sums == kSquares) pair.own_squares = load(fields[kOwnSquares] + i);
    const Vec<T> score = similarity<T, sums>(scatter.formula, pair);
    const auto index = load<Index, lanes>(touched + i);
    const auto is_other = __builtin_convertvector(index, decltype(score < score)) != self;
    const auto keep = bits(score >= floor) & bits(is_other);
    store_chosen(index, keep, indices + kept);
    kept += store_chosen(score, keep, scores + kept);
  }
  return kept;
}

}  // namespace
}  // namespace nearkin::simd
