// Sparse rows against sparse rows, through the transposed matrix.
#pragma once

#include "simd/pair_formula.hpp"

namespace nearkin::simd {
namespace {

// The sums of up to kMostCells pairs, with a row for each CellField.
template <class T>
using Fields = T[4][kMostCells + kLanes<T>];

template <class T, Sums kind>
struct RealCells {
  using Pass = Scatter<T, T>;
  static constexpr Sums sums = kind;
  static constexpr int size = kind == kProducts ? 2 : 4;

  // Returns whether the cell was unused.
  [[gnu::always_inline]] static bool add(T* cell, T own, T other) {
    const bool unused = cell[kind == kProducts ? kProduct : kCount] <= 0;
    cell[kProduct] += own * other;
    if (kind != kProducts) cell[kCount] += 1;
    if (kind == kSquares) {
      cell[kOwnSquares] += own * own;
      cell[kOtherSquares] += other * other;
    }
    return unused;
  }

  static void take(const Pass& pass, const Index* touched, Offset count, Fields<T>& fields) {
    T* const cells = pass.cells;
    for (Offset i = 0; i < count; ++i) {
      T* cell = cells + Offset{touched[i]} * size;
      for (int field = 0; field < (kind == kCounts ? 3 : size); ++field) {
        fields[field][i] = cell[field];
        if (field != kOtherSquares || kind == kSquares) cell[field] = 0;
      }
    }
  }
};

// The loop waits on cache misses, and cells of one word take as little as a quarter of the room.
template <class T, Sums kind>
struct WordCells {
  using Pass = Scatter<T, std::uint8_t>;
  using Word = std::uint64_t;
  static constexpr Sums sums = kind;
  static constexpr int size = 1;

  [[gnu::always_inline]] static bool add(Word* cell, Word own, Word other) {
    const bool unused = *cell >> kCount * kFieldBits == 0;
    *cell += own * other + (Word{1} << kCount * kFieldBits);
    return unused;
  }

  static void take(const Pass& pass, const Index* touched, Offset count, Fields<T>& fields) {
    Word* const cells = pass.cells;
    Word words[kMostCells];
    for (Offset i = 0; i < count; ++i) {
      words[i] = cells[touched[i]];
      cells[touched[i]] &= kFullField << kOtherSquares * kFieldBits;
    }
    const T unit = pass.product_unit;
    for (Offset i = 0; i < count; ++i) {
      const auto field = [&](int which) {
        return static_cast<T>(static_cast<Index>(words[i] >> which * kFieldBits & kFullField));
      };
      fields[kProduct][i] = field(kProduct) * unit;
      fields[kOtherSquares][i] = field(kOtherSquares) * unit;
      fields[kCount][i] = field(kCount);
    }
  }
};

// Fetches the first lines of array[begin, end), after which the hardware follows on its own.
template <class Element>
[[gnu::always_inline]] inline void prefetch_start(const Element* array, Offset begin, Offset end) {
  constexpr Offset line = 64 / sizeof(Element);
  for (Offset ahead = 0; ahead <= min<Offset>(96, 6 * line); ahead += line) {
    __builtin_prefetch(array + min(begin + ahead, end));
  }
}

// Adds the entries [begin, end) of one row to the cells. Returns how many cells are in use.
template <class Cells>
Offset scatter_row(const typename Cells::Pass& scatter, Offset begin, Offset end) {
  const auto s = scatter;  // a copy that stores to the cells cannot alias
  Offset used = 0;
  for (Offset e = begin; e < end; ++e) {
    __builtin_prefetch(s.column_starts + s.indices[min(e + 16, s.entries - 1)]);
    const Offset* coming = s.column_starts + s.indices[min(e + 6, s.entries - 1)];
    prefetch_start(s.column_rows, coming[0], coming[1]);
    prefetch_start(s.column_values, coming[0], coming[1]);

    const auto own = s.values[e];
    const Offset stop = s.column_starts[s.indices[e] + 1];
    for (Offset f = s.column_starts[s.indices[e]]; f < stop; ++f) {
      const Index row = s.column_rows[f];
      s.touched[used] = row;
      used += Cells::add(s.cells + Offset{row} * Cells::size, own, s.column_values[f]);
    }
  }
  return used;
}

// Scores and clears up to kMostCells cells. Writes the pairs that reach `floor`, but for `self`,
// and returns how many they are.
template <class Cells, class T>
Offset harvest_cells(const typename Cells::Pass& scatter, const Index* touched, Offset count,
                     Index self, T own_squares, T floor, T* scores, Index* indices) {
  constexpr Sums sums = Cells::sums;
  constexpr int lanes = kLanes<T>;
  alignas(kVectorBytes) Fields<T> fields;
  Cells::take(scatter, touched, count, fields);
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
