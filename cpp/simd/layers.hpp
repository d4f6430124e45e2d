// What a network does between its products: activations, losses and the optimiser's step.
#pragma once

#include "simd/elementary.hpp"
#include "simd/network_types.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

template <class T>
void standardise(const T* row, const T* centre, const T* scale, Offset columns, T* to,
                 const T* later) {
  const auto vector_at = [&](Offset i) {
    __builtin_prefetch(later + i);
    store((load(row + i) - load(centre + i)) * load(scale + i), to + i);
  };
  __builtin_prefetch(later + columns - 1);
  if (columns < kLanes<T>) {
    __builtin_prefetch(later);
    for (Offset i = 0; i < columns; ++i) to[i] = (row[i] - centre[i]) * scale[i];
    return;
  }
  for (Offset i = 0; i + kLanes<T> < columns; i += kLanes<T>) vector_at(i);
  vector_at(columns - kLanes<T>);
}

// Replaces each vector by change(vector, its place).
template <class T, class Change>
[[gnu::always_inline]] inline void change_each(Block<T> block, Change change) {
  for (Offset first = 0; first < block.rows * block.stride; first += block.stride) {
    for (Offset i = first; i < first + block.columns; i += kLanes<T>) {
      store(change(load(block.values + i), i), block.values + i);
    }
  }
}

template <class T>
void activate(Activation activation, T steepness, Block<T> sums) {
  using V = Vec<T>;
  switch (activation) {
    case kIdentity:
      return;
    case kRelu:
      return change_each(sums, [](V x, Offset) { return x < 0 ? V{} : x; });
    case kTanh:
      return change_each(sums, [](V x, Offset) { return tanh<T>(x); });
    case kSigmoid:
      return change_each(sums, [=](V x, Offset) { return sigmoid<T>(steepness * x); });
  }
}

template <class T>
void apply_slope(Activation activation, T steepness, const T* outputs, Block<T> errors) {
  using V = Vec<T>;
  const auto with = [=](auto change) {
    change_each(errors, [=](V error, Offset i) { return change(error, load(outputs + i)); });
  };
  switch (activation) {
    case kIdentity:
      return;
    case kRelu:
      return with([](V error, V y) { return y > 0 ? error : V{}; });
    case kTanh:
      return with([](V error, V y) { return error * (1 - y * y); });
    case kSigmoid:
      return with([=](V error, V y) { return error * (steepness * y * (1 - y)); });
  }
}

// A vector's worth of rows, seen one column at a time. Outputs are few, so lanes go to rows.
template <class T>
struct RowLanes {
  Offset row[kLanes<T>];  // the last fills the spare lanes

  RowLanes(Offset first, Offset rows) {
    for (int lane = 0; lane < kLanes<T>; ++lane) row[lane] = min(first + lane, rows - 1);
  }

  Vec<T> read(const T* column, Offset stride) const {
    Vec<T> v{};
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<T>; ++lane) v[lane] = column[row[lane] * stride];
    return v;
  }

  void write(Vec<T> v, T* column, Offset stride) const {
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<T>; ++lane) column[row[lane] * stride] = v[lane];
  }
};

template <class T>
void score(const Scoring<T>& s, Block<T> sums) {
  using V = Vec<T>;
  const Offset units = sums.columns;
  const bool softmax = s.output == kProbabilities && units > 1;
  for (Offset first = 0; first < sums.rows; first += kLanes<T>) {
    const RowLanes<T> rows(first, sums.rows);
    const auto sum = [&](Offset unit) { return rows.read(sums.values + unit, sums.stride); };
    const V shares = s.targets ? rows.read(s.shares, 1) : V{};
    const V classes = s.targets && s.output != kNumbers ? rows.read(s.targets, 1) : V{};
    V top{}, total{}, loss{};
    if (softmax) {
      top = sum(0);
      for (Offset unit = 1; unit < units; ++unit) top = max(top, sum(unit));
      for (Offset unit = 0; unit < units; ++unit) total += exp<T>(sum(unit) - top);
      loss = log1p<T>(total - 1);
    }
    for (Offset unit = 0; unit < units; ++unit) {
      const V x = sum(unit);
      V result = s.output == kNumbers ? x
                 : softmax            ? exp<T>(x - top) / total
                                      : sigmoid<T>(s.output == kSigmoids ? s.steepness * x : x);
      if (s.targets) {
        const auto is_own = classes == T(units == 1 ? 1 : unit);
        const V y = result;
        result -= s.output == kNumbers ? rows.read(s.targets + unit, units)
                                       : (is_own ? splat(T{1}) : V{});
        if (softmax) {
          loss += is_own ? top - x : V{};
        } else if (s.output == kProbabilities) {
          loss = log1p<T>(exp<T>(-magnitude(x))) + max(V{}, is_own ? -x : x);
        } else {
          loss += result * result / 2;
        }
        result *= s.output == kSigmoids ? shares * s.steepness * y * (1 - y) : shares;
      }
      rows.write(result, sums.values + unit, sums.stride);
    }
    if (s.targets) rows.write(loss, s.losses, 1);
  }
}

template <class T>
T update(const Step<T>& step, const T* gradient, T* weights, T* first, T* second, Offset size) {
  const Step<T> s = step;
  Vec<T> squares{};
  for (Offset i = 0; i < size; i += kLanes<T>) {
    const Vec<T> w = load(weights + i), g = load(gradient + i) + s.decay * w;
    squares += w * w;
    if (s.adam) {
      const Vec<T> mean = s.momentum * load(first + i) + (1 - s.momentum) * g;
      const Vec<T> square = s.beta_2 * load(second + i) + (1 - s.beta_2) * g * g;
      store(mean, first + i), store(square, second + i);
      store(w - s.rate * mean / (sqrt(square) + s.epsilon), weights + i);
    } else {
      const Vec<T> velocity = s.momentum * load(first + i) - s.rate * g;
      store(velocity, first + i);
      store(w + (s.nesterov ? s.momentum * velocity - s.rate * g : velocity), weights + i);
    }
  }
  return total(squares);
}

}  // namespace
}  // namespace nearkin::simd
