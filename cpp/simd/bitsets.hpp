#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace nearkin::simd {
namespace {

inline Index intersect(const std::uint64_t* a, const std::uint64_t* b, Offset words,
                       std::uint64_t* both) {
  Index count = 0;
  for (Offset i = 0; i < words; ++i) count += __builtin_popcountll(both[i] = a[i] & b[i]);
  return count;
}

}  // namespace
}  // namespace nearkin::simd
