#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <thread>
#include <utility>

#include "core/csr.hpp"
#include "core/top_k.hpp"

namespace nearkin {

// Every row's best neighbours so far. The lists lie in the arrays that become the result, and any
// thread may add to any of them.
template <class T>
class NeighbourLists {
  struct State;

 public:
  // room_for(row) is at least the number of neighbours that can arrive, or else at least k, and
  // more than k if a Writer is to add to the row.
  template <class RoomFor>
  NeighbourLists(Index rows, Index columns, Index k, const RoomFor& room_for,
                 const simd::Loops<T>& loops)
      : k_(k), loops_(loops), states_(std::make_unique<State[]>(rows)) {
    lists_.columns = columns;
    lists_.starts = Buffer<Offset>(Offset{rows} + 1);
    lists_.starts[0] = 0;
    for (Index row = 0; row < rows; ++row) {
      const Offset room = room_for(row);
      most_room_ = std::max(most_room_, room);
      lists_.starts[row + 1] = lists_.starts[row] + room;
    }
    // Room is for the worst case, which long lists may fall far short of.
    const bool sparse = most_room_ > 512;
    lists_.indices = Buffer<Index>(lists_.starts[rows], typename Buffer<Index>::Sparse{sparse});
    lists_.values = Buffer<T>(lists_.starts[rows], typename Buffer<T>::Sparse{sparse});
  }

  TopK<T> new_collector(Index burst = 1) const { return {loops_, k_, burst}; }

  Offset most_room() const { return most_room_; }

  // No score below this can be among the row's best. It may lag behind other threads.
  T floor(Index row) const { return states_[row].floor.load(std::memory_order_relaxed); }

  void prefetch_end(Index row) const {
    const Offset end = lists_.starts[row] + states_[row].size.load(std::memory_order_relaxed);
    __builtin_prefetch(lists_.values.data() + end, 1);
    __builtin_prefetch(lists_.indices.data() + end, 1);
  }

  // Holds a row's lock while it adds to its list.
  class Writer {
   public:
    // `scratch` holds most_room() indices.
    Writer(NeighbourLists& owner, Index row, Index* scratch)
        : owner_(owner),
          state_(owner.states_[row]),
          scores_(owner.lists_.values.data() + owner.lists_.starts[row]),
          indices_(owner.lists_.indices.data() + owner.lists_.starts[row]),
          room_(owner.lists_.starts[row + 1] - owner.lists_.starts[row]),
          scratch_(scratch) {
      while (state_.busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
      size_ = state_.size;
    }

    ~Writer() {
      state_.size.store(static_cast<Index>(size_), std::memory_order_relaxed);
      state_.busy.store(false, std::memory_order_release);
    }

    void push(T score, Index index) {
      if (size_ == room_) {
        const T floor = owner_.loops_.keep_best(scores_, indices_, size_, owner_.k_, scratch_);
        state_.floor.store(floor, std::memory_order_relaxed);
        size_ = owner_.k_;
      }
      scores_[size_] = score;
      indices_[size_++] = index;
    }

   private:
    NeighbourLists& owner_;
    State& state_;
    T* const scores_;
    Index* const indices_;
    const Offset room_;
    Index* const scratch_;
    Offset size_;
  };

  // The last step for a row, once no thread adds to it: more() adds to `best` what else it has met.
  template <class More>
  void settle(Index row, TopK<T>& best, const More& more) {
    T* scores = lists_.values.data() + lists_.starts[row];
    Index* indices = lists_.indices.data() + lists_.starts[row];
    best.reset(floor(row));
    for (Index i = 0, size = states_[row].size; i < size; ++i) best.push(scores[i], indices[i]);
    more();
    best.write_by_index(scores, indices);
    states_[row].size.store(static_cast<Index>(best.size()), std::memory_order_relaxed);
  }

  // Closes the gaps between the settled lists.
  Csr<T> close(Job& job) && {
    const Index rows = lists_.view().rows;
    const auto pack = [&](auto* array) {
      for (Offset row = 0, end = 0; row < rows; end += states_[row++].size) {
        if (end == lists_.starts[row]) continue;
        std::memmove(array + end, array + lists_.starts[row], states_[row].size * sizeof *array);
      }
    };
    job.for_blocks(2, lists_.starts[rows] < 1 << 20 ? 2 : 1, [&](Offset begin, Offset end) {
      if (begin == 0) pack(lists_.indices.data());
      if (end == 2) pack(lists_.values.data());
    });
    for (Index row = 0; row < rows; ++row) {
      lists_.starts[row + 1] = lists_.starts[row] + states_[row].size;
    }
    lists_.indices.truncate(lists_.starts[rows]);
    lists_.values.truncate(lists_.starts[rows]);
    return std::move(lists_);
  }

 private:
  struct State {
    std::atomic<T> floor = TopK<T>::kNoFloor;
    std::atomic<Index> size = 0;
    std::atomic<bool> busy = false;
  };

  const Index k_;
  const simd::Loops<T>& loops_;
  std::unique_ptr<State[]> states_;
  Csr<T> lists_;
  Offset most_room_ = 0;
};

}  // namespace nearkin
