// The exponential and the logarithm of vectors, to a few units in the last place. NaN stays NaN.
#pragma once

#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = std::uint32_t;
  static constexpr int kMantissa = 23, kBias = 127, kExpTerms = 7, kLogTerms = 5;
  static constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;
};

template <>
struct Format<double> {
  using Bits = std::uint64_t;
  static constexpr int kMantissa = 52, kBias = 1023, kExpTerms = 13, kLogTerms = 10;
  static constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
};

// Added to a small number, this rounds it to a whole one and leaves that in the lowest bits.
template <class T>
constexpr T kRounder = T(3ull << (Format<T>::kMantissa - 1));

// 1/n! + x/(n+1)! + x^2/(n+2)! + ..., where `factorial` is n!.
template <class T, int n = 1, std::int64_t factorial = 1>
[[gnu::always_inline]] inline Vec<T> exp_series(Vec<T> x) {
  if constexpr (n == Format<T>::kExpTerms) {
    return splat(T(1.0 / factorial));
  } else {
    return exp_series<T, n + 1, factorial*(n + 1)>(x) * x + T(1.0 / factorial);
  }
}

// exp(x) = power * (1 + rest). Below the normal range, power is 0; x must not be above it.
template <class T>
struct Exponential {
  Vec<T> power, rest;

  [[gnu::always_inline]] explicit Exponential(Vec<T> x) {
    using F = Format<T>;
    const Vec<T> least = splat(-F::kBias * F::kLn2High);
    x = x < least ? least : x;
    const Vec<T> rounded = x * T(1.4426950408889634) + kRounder<T>, n = rounded - kRounder<T>;
    const Vec<T> r = x - n * F::kLn2High - n * F::kLn2Low;
    power = Vec<T>((Vec<typename F::Bits>(rounded) + F::kBias) << F::kMantissa);
    rest = r * exp_series<T>(r);
  }
};

// For x <= 0.
template <class T>
[[gnu::always_inline]] inline Vec<T> exp(Vec<T> x) {
  const Exponential<T> e(x);
  return e.power * e.rest + e.power;
}

template <class T>
[[gnu::always_inline]] inline Vec<T> sigmoid(Vec<T> x) {
  const Vec<T> e = exp<T>(-magnitude(x));
  return (x < 0 ? e : splat(T{1})) / (1 + e);
}

template <class T>
[[gnu::always_inline]] inline Vec<T> tanh(Vec<T> x) {
  const Exponential<T> e(-2 * magnitude(x));
  const Vec<T> less_one = e.power * e.rest + (e.power - 1), negative = less_one / (less_one + 2);
  return x < 0 ? negative : -negative;
}

// log(1 + x) for finite x >= 0, from log m = 2 atanh((m - 1) / (m + 1)).
template <class T>
[[gnu::always_inline]] inline Vec<T> log1p(Vec<T> x) {
  using F = Format<T>;
  using Bits = Vec<typename F::Bits>;
  const Bits sum = Bits(1 + x);
  const Bits exponent = (sum - Bits(splat(T(0.7071067811865476)))) >> F::kMantissa;
  const Vec<T> n = Vec<T>(exponent + Bits(splat(kRounder<T>))) - kRounder<T>;
  const Vec<T> less_one = n == 0 ? x : Vec<T>(sum - (exponent << F::kMantissa)) - 1;
  const Vec<T> s = less_one / (less_one + 2);
  Vec<T> series{};
#pragma GCC unroll 16
  for (int term = F::kLogTerms - 1; term >= 0; --term) {
    series = series * (s * s) + T(2.0 / (2 * term + 1));
  }
  return s * series + n * T(0.6931471805599453) + 0 * x;
}

}  // namespace
}  // namespace nearkin::simd
