#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"

namespace nearkin {

// For pair p, the neighbours are the columns that row targets[p] of `similarity` and row others[p]
// of `ratings` share, with positive similarity; only the `limit` most similar count. A row of -1
// is empty.
template <class T>
struct NeighbourQuery {
  CsrView<T> similarity;
  CsrView<T> ratings;
  const double* offsets;  // for each column, subtracted from its ratings
  std::span<const Index> targets;
  const Index* others;
  Offset limit;
};

// Calls visit(place in a, place in b) for each index that two sorted lists share.
template <class Visit>
void for_each_shared(std::span<const Index> a, std::span<const Index> b, const Visit& visit) {
  // Searches that do not branch, and do not depend on each other, overlap in the processor.
  const auto search = [](std::span<const Index> few, std::span<const Index> many, auto found) {
    for (std::size_t i = 0; i < few.size(); ++i) {
      std::size_t place = 0;
      for (std::size_t size = many.size(); size > 1; size -= size / 2) {
        place += many[place + size / 2] <= few[i] ? size / 2 : 0;
      }
      if (many[place] == few[i]) found(i, place);
    }
  };
  if (a.size() <= b.size()) {
    search(a, b, visit);
  } else {
    search(b, a, [&](std::size_t in_b, std::size_t in_a) { visit(in_a, in_b); });
  }
}

// Writes, for each pair, the sum of similarity * (rating - offset) and the sum of similarities.
template <class T>
void neighbour_sums(const NeighbourQuery<T>& query, double* weighted, double* weights, Job& job) {
  struct Neighbour {
    double similarity, deviation;
  };
  const Offset pairs = std::ssize(query.targets);
  job.for_blocks(pairs, 2048, [&](Offset begin, Offset end) {
    std::vector<Neighbour> found;
    for (Offset p = begin; p < end; ++p) {
      weighted[p] = weights[p] = 0;
      const Index target = query.targets[p], other = query.others[p];
      if (target < 0 || other < 0) continue;
      const auto columns = query.similarity.indices_of(target);
      const T* similarities = query.similarity.values + query.similarity.starts[target];
      const T* ratings = query.ratings.values + query.ratings.starts[other];
      found.clear();
      for_each_shared(columns, query.ratings.indices_of(other), [&](std::size_t s, std::size_t r) {
        if (similarities[s] > 0)
          found.push_back({similarities[s], ratings[r] - query.offsets[columns[s]]});
      });
      if (std::ssize(found) > query.limit) {
        std::ranges::stable_sort(found, std::greater{}, &Neighbour::similarity);
        found.resize(query.limit);
      }
      for (const Neighbour& neighbour : found) {
        weighted[p] += neighbour.similarity * neighbour.deviation;
        weights[p] += neighbour.similarity;
      }
    }
    job.advance(static_cast<double>(end - begin) / static_cast<double>(pairs));
  });
}

}  // namespace nearkin
