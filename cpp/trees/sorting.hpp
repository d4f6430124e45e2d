#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <vector>

#include "simd/loops.hpp"
#include "trees/rule.hpp"

namespace nearkin::trees {

// A stable sort by the low `bits` of the ranks. `scratch` is as long as `entries`.
inline void radix_sort(std::span<Entry> entries, Entry* scratch, int bits) {
  // A digit has about as many values as there are entries, at most.
  const int widest = std::clamp<int>(std::bit_width(entries.size()) + 1, 6, 11);
  const int passes = (bits + widest - 1) / widest, width = (bits + passes - 1) / passes;
  const std::uint32_t digits = 1u << width;
  std::array<std::uint32_t, 1 << 11> counts[2];
  const auto digit = [=](Entry entry, int pass) {
    return entry >> (32 + pass * width) & (digits - 1);
  };
  std::fill_n(counts[0].begin(), digits, 0);
  for (const Entry entry : entries) ++counts[0][digit(entry, 0)];
  Entry *from = entries.data(), *to = scratch;
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    std::uint32_t *places = counts[pass % 2].data(), *next = counts[1 - pass % 2].data();
    std::exclusive_scan(places, places + digits, places, 0u);
    if (pass + 1 == passes) {
      for (const Entry entry : std::span(from, entries.size()))
        to[places[digit(entry, pass)]++] = entry;
      continue;
    }
    std::fill_n(next, digits, 0);
    for (const Entry entry : std::span(from, entries.size())) {
      to[places[digit(entry, pass)]++] = entry;
      ++next[digit(entry, pass + 1)];
    }
  }
  if (from != entries.data()) std::copy_n(from, entries.size(), entries.data());
}

// Up to this many entries with ranks below kShortRanks, or missing, are sorted by vectors.
inline constexpr std::size_t kShortSort = 192;
inline constexpr std::uint32_t kShortRanks = (1 << 23) - 1;

inline void short_sort(std::span<Entry> entries, Entry* scratch, const simd::Loops<float>& loops) {
  std::array<Index, kShortSort> keys{}, sorted;  // whole steps of the vector loop, so no padding
  for (std::size_t i = 0; i < entries.size(); ++i) {
    keys[i] = static_cast<Index>(std::min(rank_of(entries[i]), kShortRanks) * 256 + i);
    scratch[i] = entries[i];
  }
  static constexpr std::array<float, kShortSort> no_scores{};
  std::array<float, kShortSort> unused;
  loops.order_by_index(no_scores.data(), keys.data(), std::ssize(entries), unused.data(),
                       sorted.data());
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = scratch[sorted[i] & 255];
}

}  // namespace nearkin::trees
