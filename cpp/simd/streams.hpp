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

// As integers, magnitudes keep their order, and NaN lies above infinity.
template <class T>
T largest(const T* values, Offset size) {
  using Bits = decltype(Vec<T>{} < Vec<T>{});
  Bits highs{};
  Offset i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) {
    highs = max(highs, Bits(magnitude(load(values + i))));
  }
  for (; i < size; ++i) highs = max(highs, Bits(magnitude(splat(values[i]))));
  return __builtin_bit_cast(T, highest(highs));
}

}  // namespace
}  // namespace nearkin::simd
