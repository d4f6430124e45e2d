// Matrix products and transposes of the size that a cache holds, which BLAS is slow to start on.
#pragma once

#include "simd/network_types.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

constexpr int kPanelVectors = kVectorBytes == 64 ? 4 : 2;

template <class T>
constexpr Offset kLine = 64 / sizeof(T);

template <class T, int rows, int vectors>
[[gnu::always_inline]] inline void multiply_tile(const Product<T>& p, Offset row, Offset fetched) {
  const T* a = p.a + row * p.a_row;
  const T* b = p.b;
  T* const c = p.c + row * p.c_row;
  Vec<T> sums[rows][vectors];
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      sums[r][v] = p.adds ? load(c + r * p.c_row + v * kLanes<T>) : Vec<T>{};
    }
  }
  const T* later = fetched < p.later_size ? p.later + fetched : c;
  const Offset later_step = fetched < p.later_size ? kLine<T> : 0;
  Offset left = p.depth;
  do {
    Vec<T> across[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) across[v] = load(b + v * kLanes<T>);
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r) {
      const Vec<T> value = splat(a[r * p.a_row]);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sums[r][v] = multiply_add(value, across[v], sums[r][v]);
    }
    __builtin_prefetch(later, 0, 2);
    __builtin_prefetch(a + 2 * kLine<T>, 0, 2);
    a += p.a_step, b += p.b_step, later += later_step;
  } while (--left);
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) store(sums[r][v], c + r * p.c_row + v * kLanes<T>);
  }
}

// In tiles of as many rows as leave all their sums in registers, and then in ever lower ones.
template <class T, int vectors, int rows = (vectors < kPanelVectors ? 8 : 6)>
[[gnu::noinline]] void multiply_rows(const Product<T>& product, Offset row, Offset fetched) {
  const Product<T> p = product;
  for (; row + rows <= p.rows; row += rows, fetched += p.depth * kLine<T>) {
    multiply_tile<T, rows, vectors>(p, row, fetched);
  }
  if constexpr (rows > 1) {
    if (row < p.rows) multiply_rows<T, vectors, (rows > 4 ? 4 : rows / 2)>(product, row, fetched);
  }
}

template <class T, int vectors = kPanelVectors>
void multiply(const Product<T>& product) {
  if constexpr (vectors > 1) {
    if (product.width < vectors * kLanes<T>) return multiply<T, vectors - 1>(product);
  }
  multiply_rows<T, vectors>(product, 0, 0);
}

template <class T>
void transpose(const T* from, Offset from_stride, T* to, Offset to_stride) {
  constexpr int lanes = kLanes<T>;
  Vec<T> rows[lanes], next[lanes];
#pragma GCC unroll 16
  for (int r = 0; r < lanes; ++r) rows[r] = load(from + r * from_stride);
  // A perfect shuffle rotates the bits of an element's place by one, so row and column swap.
#pragma GCC unroll 4
  for (int turned = 1; turned < lanes; turned *= 2) {
#pragma GCC unroll 8
    for (int r = 0; r < lanes / 2; ++r) {
      next[2 * r] = interleave<0>(rows[r], rows[r + lanes / 2]);
      next[2 * r + 1] = interleave<lanes / 2>(rows[r], rows[r + lanes / 2]);
    }
#pragma GCC unroll 16
    for (int r = 0; r < lanes; ++r) rows[r] = next[r];
  }
#pragma GCC unroll 16
  for (int r = 0; r < lanes; ++r) store(rows[r], to + r * to_stride);
}

}  // namespace
}  // namespace nearkin::simd
