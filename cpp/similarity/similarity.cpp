// Long rows (the head) meet all rows through dense panels, each pair once. Short rows (the tail)
// meet each other through the transposed tail, where only pairs that share a column cost anything.
#include "similarity/similarity.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "similarity/neighbour_lists.hpp"
#include "similarity/panel.hpp"
#include "similarity/plan.hpp"
#include "similarity/scatterer.hpp"
#include "similarity/survey.hpp"
#include "sparse/transpose.hpp"

namespace nearkin {
namespace {

template <class T>
simd::Formula<T> formula(const SimilarityOptions& options, bool all_ones) {
  return {options.jaccard, all_ones, static_cast<T>(options.shrinkage),
          static_cast<T>(std::max<Offset>(options.min_overlap, 1))};
}

template <class T>
class Search {
 public:
  Search(const CsrView<T>& rows, const SimilarityOptions& options, const simd::Loops<T>& loops,
         Job& job)
      : rows_(rows), k_(options.k), loops_(loops), job_(job), survey_(survey(rows, loops, job)) {
    const bool all_ones = survey_.lowest == 1 && survey_.highest == 1;
    const bool uses_counts = options.shrinkage > 0 || options.min_overlap > 1;
    formula_ = formula<T>(options, all_ones);
    // Only among positive values does a positive sum of products show that two rows meet.
    const bool products_suffice = all_ones || (survey_.lowest > 0 && !uses_counts);
    sums_ = options.co_rated ? simd::kSquares : products_suffice ? simd::kProducts : simd::kCounts;
  }

  Csr<T> run() {
    if (sums_ != simd::kSquares) levels_ = as_levels(rows_, survey_, loops_, job_);
    // A byte panel's totals are 32 bits wide.
    if (levels_ && Offset{rows_.columns} * levels_->highest * levels_->highest > INT32_MAX)
      levels_.reset();
    const simd::SimilarityLoops<T>& loops = loops_.similarity[sums_];
    plan_ = make_plan(rows_, levels_ ? costs(loops.byte_panel) : costs(loops.real_panel));
    in_tail_.assign(rows_.rows, true);
    for (Index rank = 0; rank < plan_.head; ++rank) in_tail_[plan_.order[rank]] = false;

    if (!levels_ || !tail_fits_words()) return search(rows_, loops.real_scatter);
    const CsrView<std::uint8_t> bytes{rows_.starts, rows_.indices, levels_->of_entry.data(),
                                      rows_.rows, rows_.columns};
    return search(bytes, loops.byte_scatter);
  }

 private:
  T product_unit() const { return levels_ ? levels_->step * levels_->step : 1; }

  // No sum of a pair exceeds the length of its longer row times the highest product.
  bool tail_fits_words() const {
    if (plan_.head == std::ssize(plan_.order)) return true;
    const Offset longest = rows_.length(plan_.order[plan_.head]);
    return longest * levels_->highest * levels_->highest <= Offset{simd::kFullField};
  }

  // `rows` has the values as the tail's loop takes them.
  template <class Value>
  Csr<T> search(const CsrView<Value>& rows, const simd::ScatterLoop<T, Value>& scatter) {
    const auto tail = transpose(rows, [&](Index row) { return in_tail_[row] ? row : -1; }, job_);
    NeighbourLists<T> lists(
        rows.rows, rows.rows, k_, [&](Index row) { return room_for(row, tail.view()); }, loops_);
    if (levels_) {
      simd::PanelPass<T, std::uint8_t> pass{};
      pass.values = levels_->of_entry.data();
      pass.highest_level = levels_->highest;
      pass.product_unit = product_unit();
      search_head(pass, loops_.similarity[sums_].byte_panel, lists);
    } else {
      simd::PanelPass<T, T> pass{};
      pass.values = rows_.values;
      search_head(pass, loops_.similarity[sums_].real_panel, lists);
    }
    search_tail(rows, tail.view(), scatter, lists);
    return std::move(lists).close(job_);
  }

  template <class Value>
  Costs costs(const simd::PanelLoop<T, Value>& loop) const {
    const bool bytes = sizeof(Value) == 1;
    const double line_bytes = loop.lanes * sizeof(Value);
    return {.lanes = loop.lanes,
            .line = bytes                     ? 1.0
                    : sums_ == simd::kSquares ? 2.0
                                              : 1.5,
            .row = 20 + 0.15 * loop.lanes * sizeof(T),
            .panel = panels_that_fit(loop) > 0 ? line_bytes / 32 * rows_.columns : HUGE_VAL,
            .pair = 1.4};
  }

  // Each thread has a panel, and together they may take 100 MB and half the input's bytes.
  template <class Value>
  int panels_that_fit(const simd::PanelLoop<T, Value>& loop) const {
    const Offset budget = 100'000'000 + rows_.entries() * (sizeof(T) + sizeof(Index)) / 2;
    return std::min<Offset>(budget / (Offset{rows_.columns} * loop.lanes * sizeof(Value) + 1),
                            INT32_MAX);
  }

  double share_of_work(double cost) const { return cost / (plan_.head_cost + plan_.tail_cost + 1); }

  // Each of the head's rows may add to a list, so it gets slack that makes cutting it back to k
  // rare. A short row's list needs no more room than it has rows to meet.
  template <class Value>
  Offset room_for(Index row, const CsrView<Value>& tail) const {
    const auto overlap = static_cast<Offset>(formula_.min_overlap);
    if (rows_.length(row) < overlap) return 0;
    const Offset slack =
        std::min(std::clamp<Offset>(k_, 32, 128) + k_ / 8, Job::blocks(plan_.head, 8));
    const Offset most = std::min<Offset>(k_ + slack, std::ssize(plan_.order) - 1);
    if (!in_tail_[row]) return most;
    Offset met = 0, fullest = 0, room = 0;
    for (Offset e = rows_.starts[row]; e < rows_.starts[row + 1] && room < most; ++e) {
      const Offset others = tail.length(rows_.indices[e]) - 1;
      met += others, fullest = std::max(fullest, others);
      // A neighbour is met overlap - 1 times outside the fullest column.
      room = plan_.head + (overlap > 1 ? (met - fullest) / (overlap - 1) : met);
    }
    return std::min(room, most);
  }

  template <class Value>
  void search_head(simd::PanelPass<T, Value> pass, const simd::PanelLoop<T, Value>& loop,
                   NeighbourLists<T>& lists) {
    if (plan_.head == 0) return;
    pass.indices = rows_.indices;
    pass.entries = rows_.entries();
    pass.formula = formula_;
    const Procession<T> procession(rows_, plan_.order, survey_.squares.data(),
                                   loop.lanes * sizeof(Value), job_);
    const Offset panels = Job::blocks(plan_.head, loop.lanes);
    job_.share(panels, panels_that_fit(loop), [&](Job::Tasks& tasks) {
      Panel<T, Value> panel(pass, loop, sums_ == simd::kCounts, procession, lists);
      for (Offset task; tasks.next(task);) {
        const Offset first = task * loop.lanes;
        panel.compare(first, std::min<Offset>(first + loop.lanes, plan_.head), job_);
        job_.advance(share_of_work(plan_.head_cost / panels));
      }
    });
  }

  // Also settles the head's rows, which have met everyone by now.
  template <class Value>
  void search_tail(const CsrView<Value>& rows, const CsrView<Value>& tail,
                   const simd::ScatterLoop<T, Value>& loop, NeighbourLists<T>& lists) {
    const Offset block = std::min<Offset>(256, rows_holding(1 << 13, rows_));
    const Offset blocks = Job::blocks(rows_.rows, block);
    job_.share(blocks, [&](Job::Tasks& tasks) {
      Scatterer<T, Value> scatterer(rows, tail, survey_.squares.data(), sums_, formula_, loop,
                                    product_unit());
      TopK<T> best = lists.new_collector(simd::kMostCells);
      for (Offset task; tasks.next(task);) {
        const auto end = static_cast<Index>(std::min<Offset>((task + 1) * block, rows_.rows));
        for (auto row = static_cast<Index>(task * block); row < end; ++row) {
          lists.settle(row, best, [&] {
            if (in_tail_[row]) scatterer.add_neighbours(row, survey_.squares[row], row, best);
          });
        }
        job_.advance(share_of_work(plan_.tail_cost / blocks));
      }
    });
  }

  const CsrView<T> rows_;
  const Index k_;
  const simd::Loops<T>& loops_;
  Job& job_;
  const Survey<T> survey_;
  simd::Formula<T> formula_;
  simd::Sums sums_;
  std::optional<Levels<T>> levels_;
  Plan plan_;
  std::vector<bool> in_tail_;
};

}  // namespace

template <class T>
Csr<T> top_similarities(const CsrView<T>& rows, const SimilarityOptions& options,
                        const simd::Loops<T>& loops, Job& job) {
  return Search<T>(rows, options, loops, job).run();
}

template <class T>
Csr<T> top_similarities_to(const CsrView<T>& queries, const Index* selves,
                           const CsrView<T>& columns, const T* squares,
                           const SimilarityOptions& options, const simd::Loops<T>& loops,
                           Job& job) {
  const simd::Sums sums = options.co_rated  ? simd::kSquares
                          : options.jaccard ? simd::kProducts
                                            : simd::kCounts;
  const Survey<T> own = survey(queries, loops, job);
  const auto room_for = [&](Index query) {
    Offset met = 0;
    for (Offset e = queries.starts[query]; e < queries.starts[query + 1] && met < options.k; ++e) {
      met += columns.length(queries.indices[e]);
    }
    return std::min<Offset>(met, options.k);
  };
  NeighbourLists<T> lists(queries.rows, columns.columns, options.k, room_for, loops);
  job.share(queries.rows, [&](Job::Tasks& tasks) {
    Scatterer<T, T> scatterer(queries, columns, squares, sums, formula<T>(options, options.jaccard),
                              loops.similarity[sums].real_scatter);
    TopK<T> best = lists.new_collector(simd::kMostCells);
    for (Offset task; tasks.next(task);) {
      const auto query = static_cast<Index>(task);
      lists.settle(query, best, [&] {
        scatterer.add_neighbours(query, own.squares[query], selves[query], best);
      });
    }
  });
  return std::move(lists).close(job);
}

template Csr<float> top_similarities_to(const CsrView<float>&, const Index*, const CsrView<float>&,
                                        const float*, const SimilarityOptions&,
                                        const simd::Loops<float>&, Job&);
template Csr<double> top_similarities_to(const CsrView<double>&, const Index*,
                                         const CsrView<double>&, const double*,
                                         const SimilarityOptions&, const simd::Loops<double>&,
                                         Job&);
template Csr<float> top_similarities(const CsrView<float>&, const SimilarityOptions&,
                                     const simd::Loops<float>&, Job&);
template Csr<double> top_similarities(const CsrView<double>&, const SimilarityOptions&,
                                      const simd::Loops<double>&, Job&);

}  // namespace nearkin
