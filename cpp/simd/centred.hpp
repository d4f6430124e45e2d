// Passes over rows less an origin, which is taken off in double precision.
#pragma once

#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

template <int n, class T>
[[gnu::always_inline]] inline Vec<double, n> centred(const T* values, const double* origin) {
  __builtin_prefetch(values + 4096 / sizeof(T));
  return widen(load<T, n>(values)) - load<double, n>(origin);
}

template <class T>
void add_moments(const T* rows, Offset count, Offset columns, const double* origin,
                 const double* weights, double* sums) {
  double* const squares = sums + columns;
  // A band of rows at a time, so that the sums stay in registers and the rows in the cache.
  for (Offset first = 0; first < count; first += 16) {
    const Offset last = min(first + 16, count);
    for_runs(columns, [&]<int n>(Offset column) {
      Vec<double, n> sum{}, square{};
      for (Offset row = first; row < last; ++row) {
        __builtin_prefetch(rows + (row + 16) * columns + column);
        const auto gap = centred<n>(rows + row * columns + column, origin + column);
        sum += weights[row] * gap, square += weights[row] * gap * gap;
      }
      store(load<double, n>(sums + column) + sum, sums + column);
      store(load<double, n>(squares + column) + square, squares + column);
    });
  }
}

template <class T, class Sum>
void centre_rows(const T* rows, Offset count, Offset columns, const double* origin,
                 const double* weights, Sum* plain, Offset plain_stride, Sum* weighted,
                 Offset weighted_stride) {
  for (Offset row = 0; row < count; ++row) {
    const double weight = weights ? weights[row] : 0;
    for_runs(columns, [&]<int n>(Offset column) {
      const auto gap = centred<n>(rows + column, origin + column);
      store(__builtin_convertvector(gap, Vec<Sum, n>), plain + column);
      if (weights) store(__builtin_convertvector(weight * gap, Vec<Sum, n>), weighted + column);
    });
    plain[columns] = 1;
    if (weights) weighted[columns] = static_cast<Sum>(weight);
    rows += columns, plain += plain_stride, weighted += weighted_stride;
  }
}

template <class T>
void project(const T* rows, Offset count, Offset columns, const double* origin,
             const double* coefficients, double* results) {
  for (Offset row = 0; row < count; ++row, rows += columns) {
    Vec<double> sums{};
    double rest = coefficients[columns];
    for_runs(columns, [&]<int n>(Offset column) {
      const auto terms =
          centred<n>(rows + column, origin + column) * load<double, n>(coefficients + column);
      if constexpr (n == kLanes<double>) {
        sums += terms;
      } else if constexpr (n > 1) {
        rest += total(terms);
      } else {
        rest += terms[0];
      }
    });
    results[row] = total(sums) + rest;
  }
}

template <class T>
void rescale(const T* rows, Offset count, Offset columns, const double* steps, double low,
             T* results, Offset stride) {
  const double *fills = steps, *origin = steps + columns, *scales = steps + 2 * columns;
  for (Offset row = 0; row < count; ++row, rows += columns, results += stride) {
    for_runs(columns, [&]<int n>(Offset column) {
      const auto given = widen(load<T, n>(rows + column));
      const auto filled = given == given ? given : load<double, n>(fills + column);
      const auto scaled =
          (filled - load<double, n>(origin + column)) / load<double, n>(scales + column);
      store(__builtin_convertvector(scaled + low, Vec<T, n>), results + column);
    });
  }
}

}  // namespace
}  // namespace nearkin::simd
