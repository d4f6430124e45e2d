#include "scoring/ranker.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "sparse/transpose.hpp"

namespace nearkin {

template <class T>
Ranker<T>::Ranker(const CsrView<T>& sources, const simd::Loops<T>& loops, Job& job)
    : loops_(loops), item_of_(sources.rows), label_of_(sources.rows), reach_(sources.rows) {
  // A sum of m products w * v with |w| <= 1, rounded at each step, is at most
  // (1 + epsilon / 2)^m * sum |v|. The factor below is larger by enough to cover its own rounding.
  std::vector<std::pair<double, Index>> falling(sources.rows);
  for (Index item = 0; item < sources.rows; ++item) {
    double sum = 0;
    for (Offset e = sources.starts[item]; e < sources.starts[item + 1]; ++e)
      sum += std::abs(sources.values[e]);
    const auto terms = static_cast<double>(sources.length(item));
    falling[item] = {sum * std::exp(2 * (terms + 2) * std::numeric_limits<T>::epsilon()), item};
  }
  std::ranges::sort(falling, std::greater{}, &std::pair<double, Index>::first);
  for (Index label = 0; label < sources.rows; ++label) {
    std::tie(reach_[label], item_of_[label]) = falling[label];
    label_of_[item_of_[label]] = label;
  }
  lists_ = transpose(sources, [&](Index label) { return item_of_[label]; }, job);
}

// One thread's work on a query.
template <class T>
class Ranker<T>::Pass {
 public:
  Pass(const Ranker& ranker, const RankingQuery<T>& query)
      : ranker_(ranker),
        lists_(ranker.lists_.view()),
        query_(query),
        evidence_(zeros(lists_.columns)),
        best_(ranker.loops_, query.n, kBurst) {}

  Index rank(Index user, Index* items, T* scores) {
    std::span<const Index> seen_items, lists;
    if (user >= 0)
      seen_items = query_.seen.indices_of(user), lists = query_.weights.indices_of(user);

    Offset work = 0;
    open_.resize(lists.size());
    for (Offset i = 0; i < std::ssize(lists); ++i) {
      const Offset begin = lists_.starts[lists[i]], end = lists_.starts[lists[i] + 1];
      __builtin_prefetch(lists_.indices + begin);
      __builtin_prefetch(lists_.values + begin);
      open_[i] = {begin, end, query_.weights.values[query_.weights.starts[user] + i]};
      work += end - begin;
    }

    mark(seen_items, kTaken);
    best_.reset(std::numeric_limits<T>::min());
    if (work < lists_.columns / 16) {
      collect_touched();
    } else {
      collect_in_stages();
    }
    best_.write_best_first(scores, items);

    auto count = static_cast<Index>(best_.size());
    if (count < query_.n) {
      const std::span<const Index> found(items, count);
      mark(seen_items, kTaken);  // collecting has cleared some marks
      mark(found, kTaken);
      for (auto item = query_.fallback.begin(); count < query_.n && item != query_.fallback.end();
           ++item) {
        if (*item < 0 || *item >= lists_.columns) continue;  // checked here, where few are read
        if (evidence_[ranker_.label_of_[*item]] == kTaken) continue;
        scores[count] = 0;
        items[count++] = *item;
      }
      mark(found, 0);
    }
    mark(seen_items, 0);
    return count;
  }

 private:
  struct OpenList {
    Offset next, end;
    T weight;
  };

  static constexpr Index kBurst = 256;
  static constexpr Offset kFirstStage = 1024;
  static constexpr T kTaken = -std::numeric_limits<T>::infinity();  // no evidence lifts it

  // Kept zero between users and between calls, so that one user costs no more than their lists.
  static T* zeros(Index size) {
    thread_local Buffer<T> buffer;
    if (buffer.size() < Offset{size} + simd::kPadding)
      buffer = Buffer<T>(Offset{size} + simd::kPadding, 0);
    return buffer.data();
  }

  void mark(std::span<const Index> items, T value) {
    for (const Index item : items) evidence_[ranker_.label_of_[item]] = value;
  }

  // Turns labels into items in place and drops those that are not allowed.
  Offset admit(T* scores, Index* indices, Offset count) const {
    Offset kept = 0;
    for (Offset i = 0; i < count; ++i) {
      const Index item = ranker_.item_of_[indices[i]];
      scores[kept] = scores[i];
      indices[kept] = item;
      kept += !query_.allowed || query_.allowed[item];
    }
    return kept;
  }

  // Few entries: add them all up, then walk the same lists again to find the sums.
  void collect_touched() {
    for (const OpenList& list : open_) {
      const T weight = list.weight;
      for (Offset e = list.next; e < list.end; ++e)
        evidence_[lists_.indices[e]] += weight * lists_.values[e];
    }
    for (auto list = open_.begin(); list != open_.end();) {
      best_.append([&](T floor, T* scores, Index* labels) {
        Offset reaching = 0;
        while (list != open_.end() && reaching < kBurst) {
          const Offset stop = std::min(list->end, list->next + kBurst - reaching);
          for (Offset e = list->next; e < stop; ++e) {
            const Index label = lists_.indices[e];
            const T sum = evidence_[label];
            evidence_[label] = 0;
            scores[reaching] = sum;
            labels[reaching] = label;
            reaching += sum >= floor;
          }
          list->next = stop;
          if (stop == list->end) ++list;
        }
        return admit(scores, labels, reaching);
      });
    }
  }

  // Many entries: take the labels in stages, and stop where no later one can reach the floor.
  void collect_in_stages() {
    T heaviest = 0;
    for (const OpenList& list : open_) heaviest = std::max(heaviest, std::abs(list.weight));
    for (Offset begin = 0, end; begin < lists_.columns; begin = end) {
      best_.trim();
      const auto can_reach = [&](double reach) { return reach * heaviest >= best_.floor(); };
      const Offset live =
          std::ranges::partition_point(ranker_.reach_, can_reach) - ranker_.reach_.begin();
      if (live <= begin) break;
      // Harvests take whole bursts, so a stage ends on one.
      end = std::min(Job::blocks(live, kBurst) * kBurst, std::max(kFirstStage, 4 * begin));

      for (OpenList& list : open_) {
        const T weight = list.weight;
        Offset e = list.next;
        for (const Offset stop = list.end; e < stop && lists_.indices[e] < end; ++e) {
          evidence_[lists_.indices[e]] += weight * lists_.values[e];
        }
        list.next = e;
      }
      for (Offset first = begin; first < std::min<Offset>(end, lists_.columns); first += kBurst) {
        const Offset count = std::min<Offset>(kBurst, lists_.columns - first);
        best_.append([&](T floor, T* scores, Index* labels) {
          const Offset reaching =
              ranker_.loops_.harvest_sums(evidence_, first, count, floor, scores, labels);
          return admit(scores, labels, reaching);
        });
      }
    }
  }

  const Ranker& ranker_;
  const CsrView<T> lists_;
  const RankingQuery<T>& query_;
  T* const evidence_;  // by label
  TopK<T> best_;
  std::vector<OpenList> open_;
};

template <class T>
void Ranker<T>::rank(const RankingQuery<T>& query, std::span<const Index> users, Index* items,
                     T* scores, Job& job) const {
  constexpr Offset block = 64;
  const Offset count = std::ssize(users);
  job.share(Job::blocks(count, block), [&](Job::Tasks& tasks) {
    Pass pass(*this, query);
    for (Offset task; tasks.next(task);) {
      const Offset end = std::min(count, (task + 1) * block);
      for (Offset i = task * block; i < end; ++i) {
        Index* own_items = items + i * query.n;
        T* own_scores = scores + i * query.n;
        const Index found = pass.rank(users[i], own_items, own_scores);
        std::fill(own_items + found, own_items + query.n, -1);
        std::fill(own_scores + found, own_scores + query.n, T{0});
      }
      job.advance(static_cast<double>(end - task * block) / static_cast<double>(count));
    }
  });
}

template <class T>
Index Ranker<T>::rank_one(const RankingQuery<T>& query, Index user, Index* items, T* scores) const {
  return Pass(*this, query).rank(user, items, scores);
}

template class Ranker<float>;
template class Ranker<double>;

}  // namespace nearkin
