// Single passes over an array of values.
#pragma once

#include "simd/loops.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

template <class T>
Range<T> range(const T* values, Offset size) {
  Vec<T> lows = splat<T>(__builtin_inff()), highs = -lows;
  const auto take = [&](Vec<T> v) { lows = min(lows, v), highs = max(highs, v); };
  Offset i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) take(load(values + i));
  for (; i < size; ++i) take(splat(values[i]));
  return {lowest(lows), highest(highs)};
}

template <class T>
T sum_of_squares(const T* values, Offset size) {
  constexpr int lanes = kLanes<double>;
  Vec<double> sums{};
  Offset i = 0;
  for (; i + lanes <= size; i += lanes) {
    const auto v = __builtin_convertvector(load<T, lanes>(values + i), Vec<double>);
    sums += v * v;
  }
  double sum = total(sums);
  for (; i < size; ++i) sum += double{values[i]} * values[i];
  return static_cast<T>(sum);
}

template <class T>
bool to_levels(const T* __restrict values, Offset size, T scale, std::uint8_t* __restrict levels) {
  int inexact = 0;
  for (Offset i = 0; i < size; ++i) {
    const T scaled = values[i] * scale;
    const int level = static_cast<int>(scaled);
    levels[i] = static_cast<std::uint8_t>(level);
    inexact |= static_cast<T>(level) != scaled;
  }
  return !inexact;
}

template <class T>
void add_moments(const T* rows, Offset count, Offset columns, const double* origin,
                 const double* weights, double* sums) {
  constexpr int lanes = kLanes<double>;
  double* const squares = sums + columns;
  // A band of rows at a time, so that the sums stay in registers and the rows in the cache.
  for (Offset first = 0; first < count; first += 16) {
    const Offset last = min(first + 16, count);
    const auto add = [&]<int n>(Offset column) {
      const Vec<double, n> from = load<double, n>(origin + column);
      Vec<double, n> sum{}, square{};
      for (Offset row = first; row < last; ++row) {
        const T* values = rows + row * columns + column;
        __builtin_prefetch(values + 16 * columns);
        const auto gap = __builtin_convertvector(load<T, n>(values), Vec<double, n>) - from;
        sum += weights[row] * gap, square += weights[row] * gap * gap;
      }
      store(load<double, n>(sums + column) + sum, sums + column);
      store(load<double, n>(squares + column) + square, squares + column);
    };
    Offset column = 0;
    for (; column + lanes <= columns; column += lanes) add.template operator()<lanes>(column);
    for (; column + 2 <= columns; column += 2) add.template operator()<2>(column);
    if (column < columns) add.template operator()<1>(column);
  }
}

}  // namespace
}  // namespace nearkin::simd
