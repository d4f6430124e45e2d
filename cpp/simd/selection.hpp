// Choosing and ordering the best of a short list without branching on its values.
#pragma once

#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

// A value in (low, high], halfway by count of representable values. That bounds a bisection by the
// width of the type however the values are spread.
template <class T>
T halfway(T low, T high) {
  using Bits = decltype(+(Vec<T>{} < Vec<T>{})[0]);
  constexpr bool floating = T(0.5) != 0;
  constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
  // Floats are sign and magnitude; this maps them to two's complement, and back.
  const auto reorder = [](Bits b) -> Bits { return floating && b < 0 ? sign - b : b; };
  const Bits a = reorder(__builtin_bit_cast(Bits, low));
  const Bits b = reorder(__builtin_bit_cast(Bits, high));
  return __builtin_bit_cast(T, reorder((a | b) - ((a ^ b) >> 1)));
}

template <class T>
struct Cut {
  T value;
  Offset reaching;  // how many values are at least `value`
};

// The k-th highest of `size` values, k <= size. Each pass counts the values that reach a pivot and
// pulls both ends of the bracket in to values that occur, so ties end the search early.
template <class T>
Cut<T> kth_highest(const T* values, Offset size, Offset k) {
  const Offset whole = size - size % kLanes<T>;
  // The last vector is padded with the first value, which moves no extreme and is easy to discount.
  const int padding = kLanes<T> - size % kLanes<T>;
  T rest[kLanes<T>];
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    rest[lane] = values[whole + lane < size ? whole + lane : 0];
  }
  const auto for_each_vector = [&](auto visit) {
    for (Offset i = 0; i < whole; i += kLanes<T>) visit(load(values + i));
    visit(load(rest));
  };

  Vec<T> lows = splat(values[0]), highs = lows;
  for_each_vector([&](Vec<T> v) { lows = min(lows, v), highs = max(highs, v); });
  Cut<T> cut{lowest(lows), size};
  for (T high = highest(highs); cut.value < high && cut.reaching > k;) {
    const T pivot = halfway(cut.value, high);
    Vec<T> lowest_above = splat(high), highest_below = splat(cut.value);
    decltype(lows < highs) counts{};
    for_each_vector([&](Vec<T> v) {
      const auto above = v >= pivot;
      counts = above ? counts + 1 : counts;
      lowest_above = above ? min(lowest_above, v) : lowest_above;
      highest_below = above ? highest_below : max(highest_below, v);
    });
    const Offset reaching = total(counts) - (values[0] >= pivot ? padding : 0);
    if (reaching >= k) {
      cut = {lowest(lowest_above), reaching};
    } else {
      high = highest(highest_below);
    }
  }
  return cut;
}

template <class T>
T keep_best(T* scores, Index* indices, Offset size, Offset k, Index* scratch) {
  constexpr int lanes = kLanes<T>;
  const Offset whole = size - size % lanes;
  const Cut<T> cut = kth_highest(scores, size, k);

  Index last_tied = INT32_MAX;
  if (cut.reaching > k) {
    // Negated, the lowest indices are the highest.
    Offset tied = 0;
    for (Offset i = 0; i < whole; i += lanes) {
      const auto level = bits(load(scores + i) == cut.value);
      tied += store_chosen(-load<Index, lanes>(indices + i), level, scratch + tied);
    }
    for (Offset i = whole; i < size; ++i) {
      scratch[tied] = -indices[i];
      tied += scores[i] == cut.value;
    }
    last_tied = -kth_highest(scratch, tied, tied - (cut.reaching - k)).value;
  }

  Offset kept = 0;
  for (Offset i = 0; i < whole; i += lanes) {
    const auto score = load(scores + i);
    const auto index = load<Index, lanes>(indices + i);
    const auto early = __builtin_convertvector(index, decltype(score < score)) <= last_tied;
    const auto keep = bits(score > cut.value) | (bits(score == cut.value) & bits(early));
    store_chosen(index, keep, indices + kept);
    kept += store_chosen(score, keep, scores + kept);
  }
  for (Offset i = whole; i < size; ++i) {
    const bool keep =
        (scores[i] > cut.value) | ((scores[i] == cut.value) & (indices[i] <= last_tied));
    scores[kept] = scores[i];
    indices[kept] = indices[i];
    kept += keep;
  }
  return cut.value;
}

template <class T>
Offset harvest_sums(T* sums, Offset first, Offset count, T floor, T* scores, Index* places) {
  constexpr int lanes = kLanes<T>;
  Offset kept = 0;
  for (Offset place = first; place < first + count; place += lanes) {
    const Vec<T> sum = load(sums + place);
    store(Vec<T>{}, sums + place);
    const auto keep = bits(sum >= floor);
    if (kVectorBytes < 64 && keep == 0) continue;  // narrow vectors mostly hold nothing
    store_chosen(lane_numbers<Index, lanes>() + static_cast<Index>(place), keep, places + kept);
    kept += store_chosen(sum, keep, scores + kept);
  }
  return kept;
}

// An entry's place is the number of lower indices. Reads up to kPadding indices past the end.
template <class T>
void order_by_index(const T* scores, const Index* indices, Offset size, T* sorted_scores,
                    Index* sorted_indices) {
  constexpr int lanes = kLanes<Index>, vectors = 4, step = vectors * lanes;
  for (Offset first = 0; first < size; first += step) {
    Vec<Index> own[vectors], lower[vectors] = {};
    for (int v = 0; v < vectors; ++v) own[v] = load(indices + first + v * lanes);
    for (Offset other = 0; other < size; ++other) {
      for (int v = 0; v < vectors; ++v)
        lower[v] = indices[other] < own[v] ? lower[v] + 1 : lower[v];
    }
    Index places[step];
    for (int v = 0; v < vectors; ++v) store(lower[v], places + v * lanes);
    for (Offset i = first; i < min(size, first + step); ++i) {
      sorted_scores[places[i - first]] = scores[i];
      sorted_indices[places[i - first]] = indices[i];
    }
  }
}

}  // namespace
}  // namespace nearkin::simd
