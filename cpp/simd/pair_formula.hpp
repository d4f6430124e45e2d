// From the sums over a pair's shared columns to its similarity.
//
// Every route adds a pair's terms one by one in column order, with the same operations whichever
// row is the panel's. So the result is symmetric to the bit, and equal rows tie exactly.
#pragma once

#include "simd/similarity_types.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

template <class T>
struct PairSums {
  Vec<T> product, count, own_squares, other_squares;
};

// NaN where the pair has no similarity, so that it reaches no floor.
template <class T, Sums sums>
[[gnu::always_inline]] inline Vec<T> similarity(const Formula<T>& formula,
                                                const PairSums<T>& pair) {
  const Vec<T> none = splat<T>(__builtin_nanf(""));
  const Vec<T> count = sums == kProducts ? pair.product : pair.count;
  Vec<T> score;
  if (sums == kProducts && formula.jaccard) {
    score = count / (pair.own_squares + pair.other_squares - count);
  } else {
    // For whole-number ratings both sides of this division are exact, so cosines that are equal
    // on paper are equal here. A zero norm makes it 0 / 0, and min() lets that NaN through.
    const Vec<T> square = pair.product * pair.product / (pair.own_squares * pair.other_squares);
    score = sqrt(min(splat<T>(1), square));
    if (sums != kProducts) score = pair.product < 0 ? -score : score;
  }
  if (sums == kProducts && !formula.all_ones) return pair.product > 0 ? score : none;
  if (formula.shrinkage > 0) score *= count / (count + formula.shrinkage);
  return count >= formula.min_overlap ? score : none;
}

}  // namespace
}  // namespace nearkin::simd
