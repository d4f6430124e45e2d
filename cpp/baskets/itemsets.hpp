// Frequent itemsets, depth first (Zaki's Eclat). The sets that begin with one item are a task,
// whose bitsets span only the baskets that hold that item: a few words, if rare items come first.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"
#include "simd/loops.hpp"

namespace nearkin::baskets {

struct Rule {
  Index least_count, max_length;
  Offset most_itemsets;
  Index most_items;  // of a frequent set, of any length; one with more has too many subsets
};

// The last itemset before it that is one shorter, and one more item.
struct Itemset {
  Index length, item, count;
};

struct TooMany {};

class Miner {
 public:
  Miner(CsrView<float> baskets, const Rule& rule, simd::Intersect intersect,
        std::atomic<Offset>& total, Job& job)
      : baskets_(baskets),
        rule_(rule),
        intersect_(intersect),
        total_(total),
        job_(job),
        slots_(baskets.columns) {}

  std::vector<Itemset> mine(Index first, std::span<const Index> holders) {
    const auto count = static_cast<Index>(holders.size());
    found_ = {{1, first, count}};
    tally(1);
    if (rule_.max_length > 1) {
      project(first, holders);
      extend(2, count);
    }
    return std::move(found_);
  }

 private:
  // The items that can join an itemset, each with the baskets that then remain.
  struct Level {
    std::vector<Itemset> sets;
    std::vector<std::uint64_t> bits;
  };

  Level& level(Index length) {
    if (std::ssize(levels_) <= length) levels_.resize(length + 1);
    return levels_[length];
  }

  void project(Index first, std::span<const Index> holders) {
    const auto for_later_items = [&](const auto& visit) {
      for (std::size_t place = 0; place < holders.size(); ++place) {
        // Backwards: the first item itself ends the walk.
        const Index* item = baskets_.indices + baskets_.starts[holders[place] + 1];
        while (*--item > first) visit(place, *item);
      }
    };
    std::fill(slots_.begin() + first, slots_.end(), 0);
    for_later_items([&](std::size_t, Index item) { ++slots_[item]; });

    // Row 0 of the bits takes the items that are not frequent here, which spares a branch.
    Level& pairs = level(2);
    pairs.sets.clear();
    for (Index item = first + 1; item < baskets_.columns; ++item) {
      const bool is_frequent = slots_[item] >= rule_.least_count;
      if (is_frequent) pairs.sets.push_back({2, item, slots_[item]});
      slots_[item] = is_frequent ? static_cast<Index>(pairs.sets.size()) : 0;
    }
    if (rule_.max_length == 2 || pairs.sets.size() < 2) return;
    const Offset words = words_ = Job::blocks(std::ssize(holders), 64);
    pairs.bits.assign((pairs.sets.size() + 1) * words, 0);
    for_later_items([&](std::size_t place, Index item) {
      pairs.bits[slots_[item] * words + place / 64] |= std::uint64_t{1} << place % 64;
    });
  }

  // Lists the level's itemsets and all that begin with them. Their parent is in `count` baskets.
  void extend(Index length, Index count) {
    const Level& own = level(length);
    const Offset size = std::ssize(own.sets);
    tally(size);
    // The items that are in all of the parent's baskets make a frequent set with it.
    if (length - 1 + std::ranges::count(own.sets, count, &Itemset::count) > rule_.most_items) {
      throw TooMany{};
    }
    for (Offset i = 0; i < size; ++i) {
      found_.push_back(own.sets[i]);
      if (length == rule_.max_length || i + 1 == size) continue;
      Level& next = level(length + 1);
      next.sets.clear();
      if (next.bits.size() < own.bits.size()) next.bits.resize(own.bits.size());
      for (Offset j = i + 1; j < size; ++j) {
        const Index both = intersect_(&own.bits[(i + 1) * words_], &own.bits[(j + 1) * words_],
                                      words_, &next.bits[(next.sets.size() + 1) * words_]);
        if (both >= rule_.least_count) next.sets.push_back({length + 1, own.sets[j].item, both});
      }
      if ((unwatched_ += (size - i) * words_) > 1'000'000) unwatched_ = 0, job_.checkpoint();
      if (!next.sets.empty()) extend(length + 1, own.sets[i].count);
    }
  }

  void tally(Offset more) {
    if ((untold_ += more) < 4096) return;
    if ((total_ += untold_) > rule_.most_itemsets) throw TooMany{};
    untold_ = 0;
  }

  const CsrView<float> baskets_;
  const Rule& rule_;
  const simd::Intersect intersect_;
  std::atomic<Offset>& total_;
  Job& job_;
  std::vector<Index> slots_;  // each item's count, and then its row of the bits
  std::deque<Level> levels_;  // which, unlike a vector's, stay in place as it grows
  std::vector<Itemset> found_;
  Offset words_ = 0, untold_ = 0, unwatched_ = 0;
};

// The itemsets in lexical order, for each first item. `holders` is the transpose of `baskets`, and
// every item is frequent. Throws TooMany.
inline std::vector<std::vector<Itemset>> frequent_itemsets(CsrView<float> baskets,
                                                           CsrView<float> holders, const Rule& rule,
                                                           simd::Intersect intersect, Job& job) {
  std::vector<std::vector<Itemset>> found(holders.rows);
  std::atomic<Offset> total = 0;
  job.share(holders.rows, baskets.entries() < 20'000 ? 1 : job.threads(), [&](Job::Tasks& tasks) {
    Miner miner(baskets, rule, intersect, total, job);
    for (Offset task; tasks.next(task); job.advance(1.0 / holders.rows)) {
      const auto first = static_cast<Index>(task);
      found[first] = miner.mine(first, holders.indices_of(first));
    }
  });
  return found;
}

}  // namespace nearkin::baskets
