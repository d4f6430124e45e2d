// The vector type that the inner loops are written over, as wide as this compilation's instruction
// set. Operators come from the compiler's vector extensions; the few operations that those lack
// are spelled out here and nowhere else.
#pragma once

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include <cstdint>

#include "core/types.hpp"

namespace nearkin::simd {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::type;

template <class V>
constexpr int kLanesOf = sizeof(V) / sizeof(V{}[0]);

template <class T, int Lanes = kLanes<T>>
Vec<T, Lanes> load(const T* from) {
  Vec<T, Lanes> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class V, class T>
void store(V v, T* to) {
  __builtin_memcpy(to, &v, sizeof v);
}

// Subtracting zero, unlike adding it, keeps the sign of -0.0 and so compiles to nothing.
template <class T, int Lanes = kLanes<T>>
Vec<T, Lanes> splat(T value) {
  return value - Vec<T, Lanes>{};
}

// 0, 1, 2, ...
template <class T, int Lanes = kLanes<T>>
Vec<T, Lanes> lane_numbers() {
  Vec<T, Lanes> v{};
  for (int lane = 0; lane < Lanes; ++lane) v[lane] = static_cast<T>(lane);
  return v;
}

template <class V>
constexpr V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
V magnitude(V v) {
  using Mask = decltype(v < v);
  return V(Mask(v) & ~Mask(-V{}));
}

// a * b + c. Left to itself, a compiler may fuse it in one loop and not in the next.
template <class V>
V multiply_add(V a, V b, V c) {
#if defined(__AVX512F__)
  if constexpr (sizeof a[0] == 4) return _mm512_fmadd_ps(a, b, c);
  if constexpr (sizeof a[0] == 8) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (sizeof a[0] == 4) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof a[0] == 8) return _mm256_fmadd_pd(a, b, c);
#else
  return a * b + c;
#endif
}

template <class V>
Vec<double, kLanesOf<V>> widen(V v) {
#if defined(__AVX512F__)
  // GCC 12 would convert each half and join them.
  if constexpr (sizeof v == 32 && kLanesOf<V> == 8) return _mm512_maskz_cvtps_pd(0xFF, v);
#endif
  return __builtin_convertvector(v, Vec<double, kLanesOf<V>>);
}

// a[first], b[first], a[first + 1], b[first + 1], ...
template <int first, class V, int... lanes>
[[gnu::always_inline]] inline V interleave(V a, V b) {
  if constexpr (sizeof...(lanes) == kLanesOf<V>) {
    return V{(lanes % 2 ? b : a)[first + lanes / 2]...};
  } else {
    return interleave<first, V, lanes..., sizeof...(lanes)>(a, b);
  }
}

// Calls visit.operator()<n>(column) for runs of n columns: whole vectors, then ever shorter ones.
template <int lanes = kLanes<double>, class Visit>
[[gnu::always_inline]] inline void for_runs(Offset columns, Visit visit, Offset column = 0) {
  for (; column + lanes <= columns; column += lanes) visit.template operator()<lanes>(column);
  if constexpr (lanes > 1) for_runs<lanes / 2>(columns, visit, column);
}

// Folds the lanes into one, by halves.
template <class V, class Combine>
auto reduce(V v, Combine combine) {
  if constexpr (kLanesOf<V> == 2) {
    return combine(v[0], v[1]);
  } else {
    Vec<decltype(+v[0]), kLanesOf<V> / 2> halves[2];
    __builtin_memcpy(halves, &v, sizeof v);
    return reduce(combine(halves[0], halves[1]), combine);
  }
}

template <class V>
auto lowest(V v) {
  return reduce(v, [](auto a, auto b) { return min(a, b); });
}

template <class V>
auto highest(V v) {
  return reduce(v, [](auto a, auto b) { return max(a, b); });
}

template <class V>
auto total(V v) {
  return reduce(v, [](auto a, auto b) { return a + b; });
}

// The compiler turns this loop into one instruction.
template <class V>
V sqrt(V v) {
  for (int lane = 0; lane < kLanesOf<V>; ++lane) {
    v[lane] = sizeof v[0] == 4 ? __builtin_sqrtf(v[lane]) : __builtin_sqrt(v[lane]);
  }
  return v;
}

// The sign bit of each lane, as of a comparison's result, lane 0 lowest.
template <class Mask>
std::uint32_t bits(Mask mask) {
  [[maybe_unused]] constexpr bool narrow = sizeof mask[0] == 4;
#if defined(__AVX512F__)
  return narrow ? _mm512_movepi32_mask(__m512i(mask)) : _mm512_movepi64_mask(__m512i(mask));
#elif defined(__AVX2__)
  return narrow ? _mm256_movemask_ps(__m256(mask)) : _mm256_movemask_pd(__m256d(mask));
#elif defined(__SSE2__)
  return narrow ? _mm_movemask_ps(__m128(mask)) : _mm_movemask_pd(__m128d(mask));
#else
  std::uint32_t set = 0;
  for (int lane = 0; lane < kLanesOf<Mask>; ++lane) set |= (mask[lane] < 0) << lane;
  return set;
#endif
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// For each set of lanes, the 32-bit parts that they consist of, a byte each.
template <int Parts>
struct PackingOrders {
  std::uint64_t of[1 << 8 / Parts] = {};

  constexpr PackingOrders() {
    for (int set = 0; set < 1 << 8 / Parts; ++set) {
      for (int part = 7; part >= 0; --part) {
        if (set >> part / Parts & 1) of[set] = of[set] << 8 | part;
      }
    }
  }
};
#endif

// Writes the lanes in `set` side by side and returns how many they are.
// It may write as much as the whole vector.
template <class V, class T>
int store_chosen(V v, std::uint32_t set, T* to) {
#if defined(__AVX512F__)
  if constexpr (sizeof v == 32) {
    store(_mm256_maskz_compress_epi32(set, __m256i(v)), to);
  } else if constexpr (sizeof(T) == 4) {
    store(_mm512_maskz_compress_epi32(set, __m512i(v)), to);
  } else {
    store(_mm512_maskz_compress_epi64(set, __m512i(v)), to);
  }
  return __builtin_popcount(set);
#elif defined(__AVX2__)
  static constexpr PackingOrders<sizeof(T) / 4> orders;
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(orders.of[set]));
  if constexpr (sizeof v == 16) {
    store(_mm_permutevar_ps(__m128(v), _mm256_castsi256_si128(order)), to);
  } else {
    store(_mm256_permutevar8x32_epi32(__m256i(v), order), to);
  }
  return __builtin_popcount(set);
#else
  int count = 0;
  for (int lane = 0; lane < kLanesOf<V>; ++lane) {
    to[count] = v[lane];
    count += set >> lane & 1;
  }
  return count;
#endif
}

// Adds the products of the bytes of `a` and `b` to the lanes of `sums` that they lie in. The bytes
// of `a` run from 0 to kLastByteCode, and those of `b` are such bytes less kSignedByteOffset.
#if defined(__AVX512VNNI__)
constexpr int kLastByteCode = 255, kSignedByteOffset = 128;

inline void add_byte_products(Vec<std::int32_t>& sums, Vec<std::uint32_t> a, Vec<std::uint32_t> b) {
  // Given the intrinsic, GCC copies every sum to another register and back.
  auto in_register = sums;
  asm("vpdpbusd %2, %1, %0" : "+v"(in_register) : "v"(a), "v"(b));
  sums = in_register;
}
#else
constexpr int kLastByteCode = 63, kSignedByteOffset = 0;

inline void add_byte_products(Vec<std::uint16_t>& sums, Vec<std::uint32_t> a,
                              Vec<std::uint32_t> b) {
  using Pairs = Vec<std::uint16_t>;
#if defined(__AVX512F__)
  sums += Pairs(_mm512_maddubs_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  sums += Pairs(_mm256_maddubs_epi16(__m256i(a), __m256i(b)));
#else
  sums += (Pairs(a) & 0xFF) * (Pairs(b) & 0xFF) + (Pairs(a) >> 8) * (Pairs(b) >> 8);
#endif
}
#endif

}  // namespace
}  // namespace nearkin::simd
