// Distances between dense points, from their differences: unlike a product of norms, that stays
// accurate however far the points lie from the origin.
#pragma once

#include "simd/distance_types.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

template <Fold fold, class V>
V add_term(V sum, V difference, V weighted) {
  if constexpr (fold == kSquared) return sum + weighted * difference;
  return fold == kAbsolutes ? sum + magnitude(weighted) : max(sum, magnitude(weighted));
}

// As many rows and strips as leave all their sums in registers.
constexpr int kTileRows = kVectorBytes == 64 ? 6 : 4;
constexpr int kTileStrips = kVectorBytes == 64 ? 4 : 2;

template <class T, Fold fold, bool weighted, int rows, int strips>
[[gnu::always_inline]] inline void fold_block(const Tile<T>& tile, Offset row, Offset strip) {
  const Offset columns = tile.columns;
  const T* own = tile.rows + row * columns;
  const T* others = tile.strips + strip * columns * kLanes<T>;
  Vec<T> sums[rows][strips] = {};
  for (Offset column = 0; column < columns; ++column) {
    Vec<T> other[strips];
#pragma GCC unroll 4
    for (int s = 0; s < strips; ++s) other[s] = load(others + (s * columns + column) * kLanes<T>);
#pragma GCC unroll 6
    for (int r = 0; r < rows; ++r) {
      const Vec<T> value = splat(own[r * columns + column]);
#pragma GCC unroll 4
      for (int s = 0; s < strips; ++s) {
        const Vec<T> difference = other[s] - value;
        const Vec<T> scaled = weighted ? difference * tile.weights[column] : difference;
        sums[r][s] = fold == kDotProduct ? sums[r][s] + other[s] * value
                                         : add_term<fold>(sums[r][s], difference, scaled);
      }
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int s = 0; s < strips; ++s) {
      store(sums[r][s], tile.sums + ((row + r) * tile.strip_count + strip + s) * kLanes<T>);
    }
  }
}

template <class T, Fold fold, bool weighted>
void fold_tile_as(const Tile<T> tile) {
  const Offset rows = tile.row_count - tile.row_count % kTileRows;
  const auto each_row = [&]<int strips>(Offset strip) __attribute__((always_inline)) {
    Offset row = 0;
    for (; row < rows; row += kTileRows)
      fold_block<T, fold, weighted, kTileRows, strips>(tile, row, strip);
    for (; row < tile.row_count; ++row) fold_block<T, fold, weighted, 1, strips>(tile, row, strip);
  };
  Offset strip = 0;
  for (; strip + kTileStrips <= tile.strip_count; strip += kTileStrips)
    each_row.template operator()<kTileStrips>(strip);
  for (; strip < tile.strip_count; ++strip) each_row.template operator()<1>(strip);
}

template <class T, Fold fold>
void fold_tile(const Tile<T>& tile) {
  tile.weights ? fold_tile_as<T, fold, true>(tile) : fold_tile_as<T, fold, false>(tile);
}

// One pair, in double precision.
template <class T, Fold fold>
double fold_pair(const T* a, const T* b, const double* weights, Offset columns) {
  using Doubles = Vec<double>;
  constexpr int lanes = kLanes<double>;
  double result = 0;
  Offset column = 0;
  if (columns >= lanes) {
    const auto add = [&](Doubles sum) {
      const Doubles difference = __builtin_convertvector(load<T, lanes>(a + column), Doubles) -
                                 __builtin_convertvector(load<T, lanes>(b + column), Doubles);
      const Doubles weighted = weights ? difference * load(weights + column) : difference;
      column += lanes;
      return add_term<fold>(sum, difference, weighted);
    };
    Doubles even{}, odd{};
    while (column + 2 * lanes <= columns) even = add(even), odd = add(odd);
    if (column + lanes <= columns) even = add(even);
    result = fold == kLargest ? highest(max(even, odd)) : total(even + odd);
  }
  for (; column < columns; ++column) {
    const double difference = double{a[column]} - b[column];
    const double weighted = weights ? difference * weights[column] : difference;
    if (fold == kSquared) result += weighted * difference;
    if (fold == kAbsolutes) result += __builtin_fabs(weighted);
    if (fold == kLargest) result = max(result, __builtin_fabs(weighted));
  }
  return result;
}

template <class T>
Offset places_within(const T* sums, Offset size, const T* limits, Offset period, Index* places) {
  constexpr int lanes = kLanes<T>;
  Offset found = 0;
  for (Offset first = 0; first < size; first += period) {
    for (Offset i = 0; i < period; i += lanes) {
      const auto within = bits(load(sums + first + i) <= load(limits + i));
      if (!within) continue;
      found += store_chosen(lane_numbers<Index, lanes>() + static_cast<Index>(first + i), within,
                            places + found);
    }
  }
  return found;
}

template <class T>
void square_roots(const T* values, Offset size, T* roots) {
  Offset i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) store(sqrt(load(values + i)), roots + i);
  for (; i < size; ++i) roots[i] = sqrt(splat(values[i]))[0];
}

template <class T>
void row_minima(const T* sums, Offset rows, Offset width, Index* places, T* minima) {
  using Mask = decltype(Vec<T>{} < Vec<T>{});
  const Mask lanes = __builtin_convertvector(lane_numbers<Index, kLanes<T>>(), Mask);
  for (Offset row = 0; row < rows; ++row, sums += width) {
    Vec<T> lows = load(sums);
    Mask at = lanes;
    for (Index i = kLanes<T>; i < width; i += kLanes<T>) {
      const Vec<T> v = load(sums + i);
      at = v < lows ? lanes + i : at;
      lows = min(v, lows);
    }
    minima[row] = lowest(lows);
    places[row] = static_cast<Index>(lowest(lows > minima[row] ? Mask{} + INT32_MAX : at));
  }
}

template <class T>
void add_rows(const T* rows, Offset count, Offset columns, const Index* labels,
              const double* weights, double* sums, Offset stride) {
  for (Offset row = 0; row < count; ++row) {
    const T* __restrict values = rows + row * columns;
    double* __restrict sum = sums + labels[row] * stride;
    const double weight = weights[row];
    if (weight == 0) continue;
    for_runs(columns, [&]<int n>(Offset column) {
      // The rows that come next are fetched here, since folding them leaves no time for it.
      __builtin_prefetch(values + count * columns + column);
      store(load<double, n>(sum + column) + weight * widen(load<T, n>(values + column)),
            sum + column);
    });
    sum[columns] += weight;
  }
}

}  // namespace
}  // namespace nearkin::simd
