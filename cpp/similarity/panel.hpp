#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/job.hpp"
#include "core/top_k.hpp"
#include "similarity/neighbour_lists.hpp"
#include "similarity/procession.hpp"

namespace nearkin {

// One thread's dense copy of a few long rows. Every shorter row passes it once, at a few vector
// instructions an entry, and each score goes to both rows of its pair.
template <class T, class Value>
class Panel {
 public:
  // `pass` has the matrix and the formula filled in. `counted` is whether counts are summed.
  Panel(const simd::PanelPass<T, Value>& pass, const simd::PanelLoop<T, Value>& loop, bool counted,
        const Procession<T>& rows, NeighbourLists<T>& lists)
      : pass_(pass),
        loop_(loop),
        counted_(counted),
        rows_(rows),
        lists_(lists),
        lines_(Offset{rows.columns} * loop.lanes),
        partials_(Offset{std::min(kGroup, rows.long_rows)} * loop.partial_bytes),
        scores_(kBatch * loop.lanes),
        scratch_(lists.most_room()) {
    for (int lane = 0; lane < loop.lanes; ++lane) best_.push_back(lists.new_collector());
    pass_.lines = lines_.data();
    pass_.lane_squares = lane_squares_.data();
    pass_.lane_floors = lane_floors_.data();
    pass_.row_floors = row_floors_.data();
    pass_.scores = scores_.data();
    pass_.for_row = for_row_.data();
    pass_.for_lanes = for_lanes_.data();
  }

  // Compares the rows of ranks [first, end) with each other and with all that follow.
  void compare(Index first, Index end, Job& job) {
    first_ = first;
    used_ = end - first;
    fill_lanes();

    Index rank = first;
    for (Index count; rank < rows_.long_rows; rank += count) {
      count = std::min(kGroup, rows_.long_rows - rank);
      const simd::Stretch* pieces = &rows_.pieces[rank];
      for (Offset block = 0; block + 1 < rows_.blocks; ++block, pieces += rows_.long_rows) {
        job.checkpoint();
        run(pieces, count, partials_.data(), block > 0, false);
      }
      finish(rank, count, pieces, true, job);
    }
    finish(rank, rows_.size() - rank, rows_.whole.data() + rank, false, job);

    for (int lane = 0; lane < used_; ++lane) {
      TopK<T>& best = best_[lane];
      best.trim();
      Writer writer(lists_, rows_.order[first + lane], scratch_.data());
      for (Offset i = 0; i < best.size(); ++i) writer.push(best.scores()[i], best.indices()[i]);
    }
  }

 private:
  using Writer = typename NeighbourLists<T>::Writer;
  static constexpr bool kBytes = sizeof(Value) == 1;
  static constexpr Index kGroup = 4096;  // rows that go through the blocks together
  static constexpr Index kBatch = 64;    // rows that are scored against the same floors

  void fill_lanes() {
    std::array<simd::Stretch, simd::kByteLanes> left;
    lane_squares_.fill(0);
    for (int lane = 0; lane < used_; ++lane) {
      left[lane] = rows_.whole[first_ + lane];
      lane_squares_[lane] = rows_.squares[first_ + lane];
      best_[lane].reset(lists_.floor(rows_.order[first_ + lane]));
    }
    const Offset lanes = loop_.lanes;
    const Index* indices = pass_.indices;
    const Value* values = pass_.values;
    const std::uint8_t flag = counted_ ? simd::kPresent : 0;
    for (Offset begin = 0, end; begin < rows_.columns; begin = end) {
      end = std::min<Offset>(begin + rows_.block_columns, rows_.columns);
      std::fill(lines_.data() + begin * lanes, lines_.data() + end * lanes, Value{0});
      for (int lane = 0; lane < used_; ++lane) {
        const int spread = lane * simd::kBytePlace;
        Value* places = lines_.data() + (kBytes ? spread % lanes + spread / lanes : lane);
        auto [e, stop] = left[lane];
        for (; e < stop && indices[e] < end; ++e) {
          if constexpr (kBytes) {
            places[indices[e] * lanes] = values[e] | flag;
          } else {
            places[indices[e] * lanes] = values[e] == 0 ? -Value{0} : values[e];
          }
        }
        left[lane].begin = e;
      }
    }
  }

  void run(const simd::Stretch* stretches, Index count, char* partials, bool resume, bool finish) {
    pass_.stretches = stretches;
    pass_.row_count = count;
    pass_.partials = partials;
    pass_.resume = resume;
    pass_.finish = finish;
    loop_.run(pass_);
  }

  // Adds the last stretch of `count` rows from `rank` on, and hands out their scores.
  void finish(Index rank, Index count, const simd::Stretch* stretches, bool resume, Job& job) {
    for (Index done = 0, batch; done < count; done += batch) {
      job.checkpoint();
      batch = std::min(kBatch, count - done);
      for (int lane = 0; lane < loop_.lanes; ++lane) lane_floors_[lane] = best_[lane].floor();
      for (int i = 0; i < batch; ++i) row_floors_[i] = lists_.floor(rows_.order[rank + done + i]);
      pass_.row_squares = &rows_.squares[rank + done];
      run(stretches + done, batch, resume ? &partials_[done * loop_.partial_bytes] : nullptr,
          resume, true);
      for (int i = 0; i < batch; ++i) {
        if (for_row_[i]) lists_.prefetch_end(rows_.order[rank + done + i]);
      }
      for (int i = 0; i < batch; ++i)
        hand_out(rank + done + i, &scores_[i * loop_.lanes], for_row_[i], for_lanes_[i]);
    }
  }

  void hand_out(Index rank, const T* scores, std::uint64_t for_row, std::uint64_t for_lanes) {
    const Index row = rows_.order[rank];
    // A row of this panel is a lane as well, and hears of its pairs in that role.
    if (const Index own_lane = rank - first_; own_lane < used_) {
      for_lanes &= ~(std::uint64_t{1} << own_lane);
      for_row = 0;
    }
    for (; for_lanes; for_lanes &= for_lanes - 1) {
      const int lane = std::countr_zero(for_lanes);
      best_[lane].push(scores[lane], row);
    }
    if (!for_row) return;
    Writer writer(lists_, row, scratch_.data());
    for (; for_row; for_row &= for_row - 1) {
      const int lane = std::countr_zero(for_row);
      writer.push(scores[lane], rows_.order[first_ + lane]);
    }
  }

  simd::PanelPass<T, Value> pass_;
  const simd::PanelLoop<T, Value>& loop_;
  const bool counted_;
  const Procession<T>& rows_;
  NeighbourLists<T>& lists_;
  Buffer<Value> lines_;
  Buffer<char> partials_;
  Buffer<T> scores_;
  Buffer<Index> scratch_;
  std::vector<TopK<T>> best_;  // for each lane
  std::array<T, simd::kByteLanes> lane_squares_, lane_floors_;
  std::array<T, kBatch> row_floors_;
  std::array<std::uint64_t, kBatch> for_row_, for_lanes_;
  Index first_ = 0;
  int used_ = 0;
};

}  // namespace nearkin
