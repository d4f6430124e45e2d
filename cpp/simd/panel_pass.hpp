// Sparse rows against a dense panel.
#pragma once

#include "simd/pair_formula.hpp"

namespace nearkin::simd {
namespace {

// One row's sums with each lane of a panel of floats or doubles.
template <class T, Sums kind>
struct RealSums {
  using Pass = PanelPass<T, T>;
  using Mask = decltype(Vec<T>{} < Vec<T>{});
  static constexpr Sums sums = kind;
  // Two cache lines, or as much as leaves all the sums in registers.
  static constexpr int vectors = min(128 / kVectorBytes, 8 >> kind);
  static constexpr int lanes = vectors * kLanes<T>;

  Vec<T> products[vectors];
  Mask counts[kind == kProducts ? 0 : vectors];
  Vec<T> own_squares[kind == kSquares ? vectors : 0];
  Vec<T> other_squares[kind == kSquares ? vectors : 0];

  [[gnu::always_inline]] void add(const Pass& pass, Stretch stretch, const Index* ahead) {
    for (Offset e = stretch.begin; e < stretch.end; ++e, ++ahead) {
      for (int lane = 0; lane < lanes; lane += 64 / sizeof(T)) {
        __builtin_prefetch(pass.lines + Offset{*ahead} * lanes + lane);
      }
      const T* line = pass.lines + Offset{pass.indices[e]} * lanes;
      const Vec<T> own = splat(pass.values[e]);
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) {
        const Vec<T> other = load(line + v * kLanes<T>);
        products[v] += own * other;
        [[maybe_unused]] const Mask empty = Mask(other) == 0;
        if constexpr (kind != kProducts) counts[v] += empty;
        if constexpr (kind == kSquares) {
          const auto own_shared = Vec<T>(Mask(own) & ~empty);
          own_squares[v] += own_shared * own_shared;
          other_squares[v] += other * other;
        }
      }
    }
    // The loop took one off for each empty lane, which is an instruction less than counting the
    // rest.
    for (Mask& count : counts) count += static_cast<Index>(stretch.end - stretch.begin);
  }

  [[gnu::always_inline]] PairSums<T> pairs(const Pass&, int v) const {
    PairSums<T> pair{products[v], {}, {}, {}};
    if constexpr (kind != kProducts) pair.count = __builtin_convertvector(counts[v], Vec<T>);
    if constexpr (kind == kSquares)
      pair.own_squares = own_squares[v], pair.other_squares = other_squares[v];
    return pair;
  }
};

// The same for a panel of bytes, in exact integers.
//
// One 16-bit multiply scales two byte lanes at once, since no product of levels carries into the
// next byte. `Terms` products are added up as bytes, which they must not overflow, before the two
// lanes are parted.
template <class T, Sums kind, int Terms>
struct ByteSums {
  using Pass = PanelPass<T, std::uint8_t>;
  using Bytes = Vec<std::uint8_t>;
  using Pairs = Vec<std::uint16_t>;
  using Totals = Vec<std::uint32_t>;
  static constexpr Sums sums = kind;
  static constexpr int lanes = kByteLanes, vectors = lanes / kVectorBytes;

  Totals products[4 * vectors];
  Totals counts[kind == kCounts ? 4 * vectors : 0];

  // The sums over at most kMost entries: so few that counts fit 8 bits, and products 16.
  struct Run {
    static constexpr Offset kMost = 248;
    Pairs both[vectors], high[vectors];
    Bytes shared[vectors];

    template <int terms>
    [[gnu::always_inline]] void add(const Pass& pass, Offset& e, const Index*& ahead) {
      Pairs sum[vectors] = {};
      Bytes present[vectors] = {};
#pragma GCC unroll 8
      for (int term = 0; term < terms; ++term, ++e, ++ahead) {
        __builtin_prefetch(pass.lines + Offset{*ahead} * lanes);
        const std::uint8_t* line = pass.lines + Offset{pass.indices[e]} * lanes;
        const Pairs own = splat<std::uint16_t>(pass.values[e]);
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) {
          Bytes other = load(line + v * kVectorBytes);
          if (kind == kCounts) {
            present[v] += other & kPresent;
            other &= kHighestLevel;
          }
          sum[v] += own * Pairs(other);
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        both[v] += sum[v];
        high[v] += sum[v] >> 8;
        shared[v] += Bytes(Pairs(present[v]) / kPresent);
      }
    }
  };

  // Widens the sums of the low and the high bytes of 16-bit lanes without a shuffle. That sends
  // byte b of each group of four to the b-th quarter of the totals, which kBytePlace allows for.
  [[gnu::always_inline]] static void drain(Pairs low, Pairs high, Totals* totals) {
    totals[0] += Totals(low) & 0xFFFF;
    totals[vectors] += Totals(high) & 0xFFFF;
    totals[2 * vectors] += Totals(low) >> 16;
    totals[3 * vectors] += Totals(high) >> 16;
  }

  [[gnu::always_inline]] void add(const Pass& pass, Stretch stretch, const Index* ahead) {
    for (Offset e = stretch.begin; e < stretch.end;) {
      Run run{};
      const Offset end = min(e + Run::kMost, stretch.end);
      while (e + Terms <= end) run.template add<Terms>(pass, e, ahead);
      while (e < end) run.template add<1>(pass, e, ahead);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        drain(run.both[v] - (run.high[v] << 8), run.high[v], products + v);
        if constexpr (kind == kCounts)
          drain(Pairs(run.shared[v]) & 0xFF, Pairs(run.shared[v]) >> 8, counts + v);
      }
    }
  }

  [[gnu::always_inline]] PairSums<T> pairs(const Pass& pass, int v) const {
    const auto as_reals = [v](const void* totals) {
      const auto* from = static_cast<const std::int32_t*>(totals) + v * kLanes<T>;
      return __builtin_convertvector(load<std::int32_t, kLanes<T>>(from), Vec<T>);
    };
    PairSums<T> pair{as_reals(products) * pass.product_unit, {}, {}, {}};
    if constexpr (kind == kCounts) pair.count = as_reals(counts);
    return pair;
  }
};

template <class RowSums, class T, class Value>
[[gnu::always_inline]] inline void score_row(const PanelPass<T, Value>& pass, int row,
                                             const RowSums& sums) {
  std::uint64_t for_row = 0, for_lanes = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < RowSums::lanes; lane += kLanes<T>) {
    PairSums<T> pair = sums.pairs(pass, lane / kLanes<T>);
    if (RowSums::sums != kSquares) {
      pair.own_squares = splat(pass.row_squares[row]);
      pair.other_squares = load(pass.lane_squares + lane);
    }
    const Vec<T> score = similarity<T, RowSums::sums>(pass.formula, pair);
    store(score, pass.scores + row * RowSums::lanes + lane);
    for_row |= std::uint64_t{bits(score >= pass.row_floors[row])} << lane;
    for_lanes |= std::uint64_t{bits(score >= load(pass.lane_floors + lane))} << lane;
  }
  pass.for_row[row] = for_row;
  pass.for_lanes[row] = for_lanes;
}

template <class RowSums>
void pass_panel(const typename RowSums::Pass& original) {
  const auto pass = original;  // a copy that no store can alias
  auto* partials = static_cast<RowSums*>(pass.partials);
  for (int row = 0; row < pass.row_count; ++row) {
    // Each stretch starts somewhere else in memory, and so does each line. While one stretch is
    // added, the lines of the next are fetched, and the entries of one further on.
    const Stretch own = pass.stretches[row];
    const Stretch next = pass.stretches[min(row + 1, pass.row_count - 1)];
    const Stretch coming = pass.stretches[min(row + 4, pass.row_count - 1)];
    for (Offset e = coming.begin; e < min(coming.end + 16, coming.begin + 256); e += 16) {
      __builtin_prefetch(pass.indices + min(e, coming.end));
      __builtin_prefetch(pass.values + min(e, coming.end));
    }
    const Index* ahead = pass.indices + min(next.begin, pass.entries - (own.end - own.begin));

    RowSums sums{};
    if (pass.resume) sums = partials[row];
    sums.add(pass, own, ahead);
    if (pass.finish) {
      score_row(pass, row, sums);
    } else {
      partials[row] = sums;
    }
  }
}

template <class T, Sums sums>
void pass_byte_panel(const PanelPass<T, std::uint8_t>& pass) {
  const int terms = 255 / (pass.highest_level * pass.highest_level);
  if (terms >= 8) return pass_panel<ByteSums<T, sums, 8>>(pass);
  if (terms >= 2) return pass_panel<ByteSums<T, sums, 2>>(pass);
  pass_panel<ByteSums<T, sums, 1>>(pass);
}

}  // namespace
}  // namespace nearkin::simd
