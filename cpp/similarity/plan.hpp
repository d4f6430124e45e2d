// Which rows go into dense panels (the head), and which are left to the sparse loop (the tail).
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/csr.hpp"

namespace nearkin {

// Rough costs in nanoseconds. Only their ratios matter, and the total is flat near the best split.
struct Costs {
  int lanes;     // rows in a panel
  double line;   // one entry of a row passing a panel
  double row;    // scoring one row against a panel
  double panel;  // clearing a panel
  double pair;   // one shared column of two rows, in the sparse loop
};

struct Plan {
  std::vector<Index> order;  // the rows that have entries, longest first
  Index head = 0;            // how many of them go into panels
  double head_cost = 0;
  double tail_cost = 0;
};

template <class T>
std::vector<Index> longest_first(const CsrView<T>& rows) {
  Offset longest = 0;
  for (Index row = 0; row < rows.rows; ++row) longest = std::max(longest, rows.length(row));
  std::vector<Index> places(longest + 2);
  for (Index row = 0; row < rows.rows; ++row) ++places[longest - rows.length(row) + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  const Index filled = places[longest];
  std::vector<Index> order(rows.rows);
  for (Index row = 0; row < rows.rows; ++row) order[places[longest - rows.length(row)]++] = row;
  order.resize(filled);
  return order;
}

// A panel meets every row after it, whether they share columns or not, at a cost for each entry.
// The sparse loop pays for each shared column. So the tail grows from the shortest rows up until a
// panel's worth of rows would add more to it than their panel costs.
//
// The plan depends on the matrix alone, never on the number of threads.
template <class T>
Plan make_plan(const CsrView<T>& rows, const Costs& costs) {
  Plan plan{longest_first(rows)};
  const auto count = static_cast<Index>(plan.order.size());
  const auto panel_cost = [&](Offset entries, Offset rows_after) {
    return costs.panel + costs.line * static_cast<double>(entries) +
           costs.row * static_cast<double>(rows_after);
  };

  Buffer<Index> tail_in_column(rows.columns, 0);
  Offset entries = 0;  // in the rows from the current one on
  Index end = count;
  for (Index begin; end > 0; end = begin) {
    begin = (end - 1) / costs.lanes * costs.lanes;
    Offset added = 0, pairs = 0;
    for (Index rank = begin; rank < end; ++rank) {
      const Index row = plan.order[rank];
      if (rank >= costs.lanes) {
        __builtin_prefetch(rows.indices + rows.starts[plan.order[rank - costs.lanes]]);
      }
      added += rows.length(row);
      for (Offset e = rows.starts[row]; e < rows.starts[row + 1]; ++e) {
        pairs += 2 * Offset{tail_in_column[rows.indices[e]]++} + 1;
      }
    }
    const double as_tail = costs.pair * static_cast<double>(pairs);
    if (as_tail > panel_cost(entries + added, count - begin)) break;
    plan.tail_cost += as_tail;
    entries += added;
  }

  // Rows of one length stay on one side, so that equal rows are summed by the same instructions.
  while (end > 0 && end < count &&
         rows.length(plan.order[end]) == rows.length(plan.order[end - 1])) {
    entries -= rows.length(plan.order[end++]);
  }
  plan.head = end;
  for (Index rank = end - 1; rank >= 0; --rank) {
    entries += rows.length(plan.order[rank]);
    if (rank % costs.lanes == 0) plan.head_cost += panel_cost(entries, count - rank);
  }
  return plan;
}

}  // namespace nearkin
