#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"
#include "core/top_k.hpp"

namespace nearkin {

// What one call ranks.
template <class T>
struct RankingQuery {
  CsrView<T> weights;
  CsrView<T> seen;                  // each user's items to leave out
  std::span<const Index> fallback;  // the items, in order, that fill a short answer at score 0
  const bool* allowed;              // for each item, or null for all; `fallback` must obey it
  Index n;
};

// Finds the items with the highest positive evidence. Any number of threads may use it at once.
template <class T>
class Ranker {
 public:
  // An item's evidence is its row of `sources` times the user's row of weights.
  Ranker(const CsrView<T>& sources, const simd::Loops<T>& loops, Job& job);

  Index sources() const { return lists_.view().rows; }
  Index items() const { return lists_.columns; }

  // Writes n items and scores for each user, best first; where items run out, the item is -1.
  // The user -1 has no weights and has seen nothing.
  void rank(const RankingQuery<T>& query, std::span<const Index> users, Index* items, T* scores,
            Job& job) const;

  // The same for one user, on this thread. Returns how many items it wrote.
  Index rank_one(const RankingQuery<T>& query, Index user, Index* items, T* scores) const;

 private:
  class Pass;

  const simd::Loops<T>& loops_;
  // Items go by label: their place in falling order of the most evidence that they can collect.
  std::vector<Index> item_of_;
  std::vector<Index> label_of_;
  std::vector<double> reach_;  // for each label: that most, from weights of at most 1
  Csr<T> lists_;               // for each source, the labels that it adds to, sorted
};

}  // namespace nearkin
