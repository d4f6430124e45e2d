// Byte codes of points, and their dot products. neighbours/screen.hpp says why they may screen.
#pragma once

#include "simd/distance_types.hpp"
#include "simd/vector.hpp"

namespace nearkin::simd {
namespace {

// Writes a point's codes and returns its squared distance from them, in steps of the lattice.
template <class T>
double encode(const Lattice& lattice, const T* point, std::uint8_t* codes) {
  using Doubles = Vec<double>;
  constexpr int lanes = kLanes<double>;
  const auto nearest_whole = [](Doubles v) { return (v + 0x1.8p52) - 0x1.8p52; };
  const double period = 2 * lattice.last, per_period = 1 / period;
  Doubles errors{};
  // The lattice's arrays and `codes` are padded, with a scale of 0.
  const auto add = [&](Vec<T, lanes> values, Offset column) {
    Doubles place = (__builtin_convertvector(values, Doubles) - load(lattice.centre + column)) *
                    load(lattice.scale + column);
    place = max(splat(-0x1p32), min(splat(0x1p32), place)) + __builtin_floor(lattice.last / 2);
    place -= period * nearest_whole(place * per_period);
    place = min(max(place, -place), splat(lattice.last));
    const Doubles code = nearest_whole(place);
    errors += (place - code) * (place - code);
    const auto whole = __builtin_convertvector(code, Vec<std::int32_t, lanes>);
    store(__builtin_convertvector(whole, Vec<std::uint8_t, lanes>), codes + column);
  };
  Offset column = 0;
  for (; column + lanes <= lattice.columns; column += lanes)
    add(load<T, lanes>(point + column), column);
  if (column < lattice.columns) {
    Vec<T, lanes> rest{};
    for (int lane = 0; lane < lanes; ++lane)
      rest[lane] = point[min(column + lane, lattice.columns - 1)];
    add(rest, column);
  }
  return total(errors);
}

constexpr int kScreenQueries = kVectorBytes == 64 ? 6 : 5;
constexpr int kScreenStrips = kVectorBytes == 64 ? 4 : 2;
constexpr int kScreenRows = kScreenStrips * kLanes<std::int32_t>;

using Words = Vec<std::int32_t>;

template <class Body>
[[gnu::always_inline]] inline void for_each_total(const Body& body) {
#pragma GCC unroll 6
  for (int q = 0; q < kScreenQueries; ++q) {
#pragma GCC unroll 4
    for (int s = 0; s < kScreenStrips; ++s) body(q, s);
  }
}

// Adds the products of the groups [begin, end) to sums[query][strip].
template <class Sums>
[[gnu::always_inline]] inline void add_groups(const ScreenPass& pass, const std::uint32_t* strips,
                                              Offset begin, Offset end, Sums& sums) {
  for (Offset group = begin; group < end; ++group) {
    for_each_total([&](int q, int s) __attribute__((always_inline)) {
      const auto rows = load(strips + (s * pass.groups + group) * kLanes<std::uint32_t>);
      add_byte_products(sums[q][s], rows, splat(pass.queries[q * pass.groups + group]));
    });
  }
}

inline void screen(const ScreenPass& original) {
  const ScreenPass pass = original;  // a copy that no store can alias
  constexpr int lanes = kLanes<std::int32_t>;
  for (int q = 0; q < kScreenQueries; ++q) pass.passed[q] = 0;
  for (Index row = pass.first_row; row < pass.first_row + pass.row_count; row += kScreenRows) {
    const std::uint32_t* strips = pass.strips + row * pass.groups;
    Words totals[kScreenQueries][kScreenStrips];
    for_each_total([&](int q, int s) { totals[q][s] = load(pass.biases + row + s * lanes); });
#if defined(__AVX512VNNI__)
    add_groups(pass, strips, 0, pass.groups, totals);
#else
    // Sixteen products of 6-bit codes fit 16 bits, which saves widening each.
    for (Offset group = 0; group < pass.groups; group += 8) {
      Vec<std::uint16_t> halves[kScreenQueries][kScreenStrips] = {};
      add_groups(pass, strips, group, min(group + 8, pass.groups), halves);
      for_each_total([&](int q, int s) {
        const auto both = Vec<std::uint32_t>(halves[q][s]);
        totals[q][s] += Words((both & 0xFFFF) + (both >> 16));
      });
    }
#endif
    // A lane's sign is clear once a total reaches its threshold.
    Words margins[kScreenQueries], any = splat<std::int32_t>(-1);
    for_each_total(
        [&](int q, int s) { margins[q] = s == 0 ? totals[q][0] : max(margins[q], totals[q][s]); });
#pragma GCC unroll 6
    for (int q = 0; q < kScreenQueries; ++q) any &= margins[q] -= pass.thresholds[q];
    constexpr std::uint32_t all = (1u << lanes) - 1;
    if (bits(any) == all) continue;

    std::uint32_t queries = 0;
    Words spilled[kScreenQueries][kScreenStrips];
    for_each_total([&](int q, int s) {
      if (s == 0) queries |= std::uint32_t{bits(margins[q] < 0) != all} << q;
      spilled[q][s] = totals[q][s];
    });
    for (; queries; queries &= queries - 1) {
      const int q = __builtin_ctz(queries);
      for (int s = 0; s < kScreenStrips; ++s) {
        const auto keep = bits(spilled[q][s] >= pass.thresholds[q]);
        const Offset place = q * pass.capacity + pass.passed[q];
        store_chosen(spilled[q][s], keep, pass.passed_totals + place);
        pass.passed[q] +=
            store_chosen(lane_numbers<Index>() + (row + s * lanes), keep, pass.passed_rows + place);
      }
    }
  }
}

}  // namespace
}  // namespace nearkin::simd
