// Kernel functions, and sequential minimal optimisation.
#pragma once

#include "simd/distances.hpp"
#include "simd/elementary.hpp"
#include "simd/margin_types.hpp"

namespace nearkin::simd {
namespace {

template <class T>
void kernel_tile(const KernelFunction& function, const Tile<T>& tile) {
  const auto gamma = static_cast<T>(function.gamma), offset = static_cast<T>(function.offset);
  T* const end = tile.sums + tile.row_count * tile.strip_count * kLanes<T>;
  if (function.degree == 0) {
    fold_tile_as<T, kSquared, false>(tile);
    for (T* at = tile.sums; at < end; at += kLanes<T>) store(exp<T>(-gamma * load(at)), at);
    return;
  }
  fold_tile_as<T, kDotProduct, false>(tile);
  for (T* at = tile.sums; at < end; at += kLanes<T>) {
    Vec<T> base = gamma * load(at) + offset, power = splat(T{1});
    for (int degree = function.degree; degree > 0; degree /= 2, base *= base) {
      if (degree % 2) power *= base;
    }
    store(power, at);
  }
}

template <class T>
void add_multiples(const T* values, Offset rows, Offset width, const double* factors,
                   double* sums) {
  constexpr int lanes = kLanes<double>;
  const auto add = [&]<int vectors>(Offset first) {
    Vec<double> totals[vectors] = {};
    for (Offset row = 0; row < rows; ++row) {
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) {
        const auto value = load<T, lanes>(values + row * width + first + v * lanes);
        totals[v] += factors[row] * widen(value);
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) {
      store(load(sums + first + v * lanes) + totals[v], sums + first + v * lanes);
    }
  };
  Offset first = 0;
  for (; first + 8 * lanes <= width; first += 8 * lanes) add.template operator()<8>(first);
  for (; first < width; first += lanes) add.template operator()<1>(first);
}

// The highest of the values that it is offered, and the first place that has it.
struct Highest {
  using V = Vec<double>;
  V values = splat(-__builtin_inf()), places{};

  void offer(V value, V place) {
    places = value > values ? place : places;
    values = max(value, values);
  }
  double value() const { return highest(values); }
  Offset place() const {
    return static_cast<Offset>(lowest(values < value() ? splat(__builtin_inf()) : places));
  }
};

// Each step raises the multiplier of highest pull, and lowers the one with which that gains most
// (Fan, Chen and Lin, 2005). It ends once no pull that can rise exceeds one that can fall.
inline Offset optimise_pairs(const Subproblem& problem, Offset steps) {
  using V = Vec<double>;
  constexpr int lanes = kLanes<double>;
  const Subproblem p = problem;
  const V none = splat(-__builtin_inf());
  const double *raised = p.kernel, *lowered = p.kernel;
  double change = 0;
  for (Offset step = 0;; ++step) {
    Highest rising;
    V least = -none, place = lane_numbers<double>();
    for (Offset k = 0; k < p.size; k += lanes, place += lanes) {
      const V pull = load(p.pulls + k) - change * (load(raised + k) - load(lowered + k));
      const V multiplier = load(p.multipliers + k);
      store(pull, p.pulls + k);
      rising.offer(multiplier < load(p.upper + k) ? pull : none, place);
      least = min(multiplier > load(p.lower + k) ? pull : -none, least);
    }
    const double top = rising.value();
    if (step == steps || !(top - lowest(least) >= p.tolerance)) return step;

    const Offset i = rising.place();
    raised = p.kernel + i * p.size;
    const V flattest = splat(1e-12 * __builtin_fabs(p.diagonal[i]) + 1e-100);
    Highest falling;
    place = lane_numbers<double>();
    for (Offset k = 0; k < p.size; k += lanes, place += lanes) {
      const V slope = top - load(p.pulls + k);
      const V curvature =
          max(p.diagonal[i] + load(p.diagonal + k) - 2 * load(raised + k), flattest);
      const V gain = slope * magnitude(slope) / curvature;
      falling.offer(load(p.multipliers + k) > load(p.lower + k) ? gain : none, place);
    }
    const Offset j = falling.place();
    lowered = p.kernel + j * p.size;

    const double curvature = max(p.diagonal[i] + p.diagonal[j] - 2 * raised[j], flattest[0]);
    const double above = p.upper[i] - p.multipliers[i], below = p.multipliers[j] - p.lower[j];
    change = min((top - p.pulls[j]) / curvature, min(above, below));
    p.multipliers[i] = change == above ? p.upper[i] : p.multipliers[i] + change;
    p.multipliers[j] = change == below ? p.lower[j] : p.multipliers[j] - change;
  }
}

}  // namespace
}  // namespace nearkin::simd
