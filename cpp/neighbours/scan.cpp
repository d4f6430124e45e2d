#include "neighbours/scan.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace nearkin {

template <class T>
Scan<T>::Scan(const Points<T>& rows, const Metric<T>& metric, bool screened, Job& job)
    : rows_(rows), metric_(metric) {
  if (screened && metric.fold() == simd::kSquared && rows.columns <= Screen<T>::kMostColumns) {
    screen_.emplace(rows, metric, job);
  }
}

// Some queries that meet each block of rows together, while it is in the cache.
template <class T>
class Scan<T>::Batch {
 public:
  Batch(const Scan& scan, const NeighbourSearch<T>& search, Offset first, Offset count)
      : rows_(scan.rows_),
        metric_(scan.metric_),
        loops_(metric_.loops()),
        screen_(scan.screen_ ? &*scan.screen_ : nullptr),
        queries_{search.queries[first], static_cast<Index>(count), rows_.columns},
        k_(search.k),
        // A block's codes fill about half of the first-level cache.
        block_(64 * std::clamp<Offset>(256 / rows_.columns, 2, 32)) {
    nearest_.reserve(count);
    for (Offset query = first; query < first + count; ++query) nearest_.emplace_back(search, query);
    if (screen_) encode_queries();
  }

  void run(Job& job) {
    // Blocks come in a scattered order: sorted rows would otherwise each be nearer than the last.
    const Offset blocks = Job::blocks(rows_.count, block_);
    auto stride = static_cast<Offset>(0.618 * static_cast<double>(blocks));
    while (std::gcd(stride, blocks) != 1) ++stride;

    Offset unscreened = 0;  // blocks for which the screen rests
    for (Offset step = 0, block = 0; step < blocks; ++step, block = (block + stride) % blocks) {
      if (step % 16 == 15) job.checkpoint();
      const Offset begin = block * block_, end = std::min<Offset>(begin + block_, rows_.count);
      if (screen_ && unscreened-- <= 0) {
        // Where the codes tell too few rows apart, tiles of the true values are cheaper.
        const Offset scored = screen_rows(begin, end);
        const bool settled = step * block_ > 64 * k_;
        unscreened = settled && scored * 12 > queries_.count * block_ ? 16 : 0;
      } else if (queries_.count > 2) {
        fold_rows(begin, end);
      } else {
        for (Offset row = begin; row < end; ++row) {
          for (Offset query = 0; query < queries_.count; ++query) score(query, row);
        }
      }
    }
    for (Nearest& nearest : nearest_) nearest.sort();
  }

 private:
  static constexpr Offset kTileRows = 24;

  bool score(Offset query, Offset row) {
    return nearest_[query].offer(metric_.distance(queries_[query], rows_[row]), row);
  }

  void fold_rows(Offset begin, Offset end) {
    const int lanes = loops_.distances.lanes;
    const Offset strips = Job::blocks(queries_.count, lanes), width = strips * lanes;
    if (strips_.size() == 0) {
      strips_ = Buffer<T>(width * rows_.columns);
      pack_strips(
          queries_.count, rows_.columns, lanes, [&](Offset i) { return queries_[i]; },
          strips_.data());
      sums_ = Buffer<T>(kTileRows * width);
      places_ = Buffer<Index>(kTileRows * width + simd::kPadding);
      limits_ = Buffer<T>(width, -1);
    }
    for (Offset query = 0; query < queries_.count; ++query)
      limits_[query] = metric_.limit(nearest_[query].radius());
    for (Offset row = begin; row < end; row += kTileRows) {
      const Offset count = std::min(kTileRows, end - row);
      metric_.fold_tile(strips_.data(), strips, rows_[row], count, sums_.data());
      const Offset found = loops_.distances.places_within(sums_.data(), count * width,
                                                          limits_.data(), width, places_.data());
      for (const Index place : places_.span().first(found)) {
        const Index query = place % static_cast<Index>(width);
        if (sums_[place] <= limits_[query] &&
            score(query, row + place / static_cast<Index>(width))) {
          limits_[query] = metric_.limit(nearest_[query].radius());
        }
      }
    }
  }

  void encode_queries() {
    const int together = loops_.screen.queries;
    const Offset padded = Job::blocks(queries_.count, together) * together;
    words_ = Buffer<std::uint32_t>(padded * screen_->groups() + simd::kPadding, 0);
    thresholds_.assign(padded, Screen<T>::kNothingPasses);
    for (Offset query = 0; query < queries_.count; ++query) {
      codes_.push_back(screen_->encode_query(queries_[query], &words_[query * screen_->groups()]));
      thresholds_[query] = -Screen<T>::kNothingPasses;
    }
    passed_.resize(together);
    passed_rows_ = Buffer<Index>(together * (block_ + simd::kPadding));
    passed_totals_ = Buffer<std::int32_t>(passed_rows_.size());
  }

  // Returns how many pairs passed and were scored.
  Offset screen_rows(Offset begin, Offset end) {
    const simd::ScreenLoop& loop = loops_.screen;
    simd::ScreenPass pass = screen_->pass();
    pass.first_row = static_cast<Index>(begin);
    pass.row_count = static_cast<Index>(Job::blocks(end - begin, loop.rows) * loop.rows);
    pass.capacity = block_ + simd::kPadding;
    pass.passed_rows = passed_rows_.data();
    pass.passed_totals = passed_totals_.data();
    pass.passed = passed_.data();
    Offset scored = 0;
    for (Offset first = 0; first < queries_.count; first += loop.queries) {
      pass.queries = &words_[first * pass.groups];
      pass.thresholds = &thresholds_[first];
      loop.run(pass);
      for (int q = 0; q < loop.queries; ++q) {
        const Offset query = first + q;
        for (Offset i = q * pass.capacity, stop = i + passed_[q]; i < stop && passed_rows_[i] < end;
             ++i) {
          if (passed_totals_[i] < thresholds_[query]) continue;
          ++scored;
          if (!score(query, passed_rows_[i])) continue;
          thresholds_[query] =
              screen_->threshold(codes_[query], metric_.reach(nearest_[query].radius()));
        }
      }
    }
    return scored;
  }

  const Points<T> rows_;
  const Metric<T>& metric_;
  const simd::Loops<T>& loops_;
  const Screen<T>* screen_;
  const Points<T> queries_;
  const Offset k_;
  const Offset block_;
  std::vector<Nearest> nearest_;

  // For tiles of the true values.
  Buffer<T> strips_, sums_, limits_;
  Buffer<Index> places_;

  // For the screen.
  Buffer<std::uint32_t> words_;
  std::vector<typename Screen<T>::Code> codes_;
  std::vector<std::int32_t> thresholds_;
  std::vector<Offset> passed_;
  Buffer<Index> passed_rows_;
  Buffer<std::int32_t> passed_totals_;
};

template <class T>
void Scan<T>::search(const NeighbourSearch<T>& search, Job& job) const {
  // Large batches read the rows less often, but every thread should get some.
  const Offset queries = search.queries.count;
  const Offset fair = Job::blocks(Job::blocks(queries, 2 * job.threads()), 48) * 48;
  job.for_blocks(queries, std::clamp<Offset>(fair, 48, 240), [&](Offset begin, Offset end) {
    Batch(*this, search, begin, end - begin).run(job);
    job.advance(static_cast<double>(end - begin) / static_cast<double>(queries));
  });
}

template class Scan<float>;
template class Scan<double>;

}  // namespace nearkin
