#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "core/job.hpp"
#include "core/points.hpp"
#include "trees/sorting.hpp"

namespace nearkin::trees {

// Every column in rising order, with missing values last. The matrix must outlive it.
class SortedColumns {
 public:
  template <class T>
  SortedColumns(const Points<T>& matrix, std::span<const bool> is_nominal, Job& job)
      : rows(matrix.count),
        columns(matrix.columns),
        nominal(is_nominal.begin(), is_nominal.end()),
        value([matrix](Entry entry, Index column) -> double {
          return matrix[row_of(entry)][column];
        }),
        entries_(Offset{rows} * columns) {
    // A block of rows is read once, and stays in the cache for all of its columns.
    job.for_blocks(rows, 1 << 12, [&](Offset begin, Offset end) {
      for (Offset column = 0; column < columns; ++column) {
        for (Offset row = begin; row < end; ++row)
          entries_[column * rows + row] = Entry{key(matrix[row][column])} << 32 | row;
      }
    });
    job.share(columns, rows < 2048 ? 1 : job.threads(), [&](Job::Tasks& tasks) {
      Buffer<Entry> scratch(rows);
      for (Offset column; tasks.next(column);) {
        const std::span entries(&entries_[column * rows], rows);
        radix_sort(entries, scratch.data(), 32);
        if (sizeof(T) > sizeof(float))
          rank_exactly(entries, [&](Entry e) { return matrix[row_of(e)][column]; });
      }
    });
  }

  const Entry* operator[](Offset column) const { return &entries_[column * rows]; }

  // Row by row, each value's rank: below `rows`, or kMissing. Made on first use.
  const std::uint32_t* ranks() const {
    std::call_once(ranked_, [this] {
      ranks_ = Buffer<std::uint32_t>(entries_.size());
      for (Offset column = 0; column < columns; ++column) {
        std::uint32_t rank = 0, last = rank_of((*this)[column][0]);
        for (const Entry entry : std::span((*this)[column], rows)) {
          rank += std::exchange(last, rank_of(entry)) != rank_of(entry);
          ranks_[row_of(entry) * Offset{columns} + column] = last == kMissing ? kMissing : rank;
        }
      }
    });
    return ranks_.data();
  }

  const Index rows, columns;
  const std::vector<bool> nominal;
  const std::function<double(Entry, Index)> value;

 private:
  // Rises with the value as a float, and is the same for both zeros.
  static std::uint32_t key(double value) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value) + 0.0f);
    return std::isnan(value) ? kMissing : bits ^ (-(bits >> 31) | 1u << 31);
  }

  // Doubles that are the same float are put in order, and get ranks of their own.
  template <class ValueOf>
  static void rank_exactly(std::span<Entry> entries, const ValueOf& value_of) {
    std::vector<std::pair<double, std::uint32_t>> run;
    Entry rank = 0;
    for (std::size_t begin = 0, end; begin < entries.size() && rank_of(entries[begin]) != kMissing;
         begin = end) {
      for (end = begin + 1;
           end < entries.size() && rank_of(entries[end]) == rank_of(entries[begin]);)
        ++end;
      if (end == begin + 1) {
        entries[begin] = ++rank << 32 | row_of(entries[begin]);
        continue;
      }
      run.clear();
      for (std::size_t i = begin; i < end; ++i)
        run.emplace_back(value_of(entries[i]), row_of(entries[i]));
      if (!std::ranges::is_sorted(run)) std::ranges::sort(run);
      for (std::size_t i = 0; i < run.size(); ++i) {
        rank += i == 0 || run[i].first != run[i - 1].first;
        entries[begin + i] = rank << 32 | run[i].second;
      }
    }
  }

  Buffer<Entry> entries_;
  mutable std::once_flag ranked_;
  mutable Buffer<std::uint32_t> ranks_;
};

}  // namespace nearkin::trees
