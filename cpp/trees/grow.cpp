// Each node owns the same stretch of every sorted column, and a stable partition hands it on to the
// children still sorted. Large nodes share their columns among the threads; the subtrees of small
// ones go to one thread each, depth first, and soon fit its cache.
//
// Where a node looks at few of the columns, as in a forest of a wide table, it is cheaper to keep
// only its rows and to sort those few anew.
#include "trees/grow.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <mutex>
#include <numeric>
#include <utility>

#include "trees/ceiling.hpp"
#include "trees/node.hpp"
#include "trees/splitter.hpp"

namespace nearkin::trees {
namespace {

// SplitMix64. Each node has its own seed, so the order of growth does not matter.
std::uint64_t draw(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

class Growth {
 public:
  Growth(const SortedColumns& sorted, const double* targets, const double* weights,
         const Rule& rule, const simd::LoopTable& loops, Job& job)
      : sorted_(sorted),
        loops_(loops),
        ranks_(5 * Offset{rule.max_features} < sorted.columns && sorted.rows < Offset{kShortRanks}
                   ? sorted.ranks()
                   : nullptr),
        rule_(rule),
        job_(job),
        samples_(sorted.rows),
        sides_(sorted.rows),
        branch_of_(rule.multiway ? sorted.rows : 0) {
    for (Index row = 0; row < sorted.rows; ++row) {
      samples_[row] = {targets[row], weights[row]};
      size_ += sides_[row] = weights[row] > 0;
      weight_ += weights[row];
      whole_weights_ &= weights[row] == static_cast<Index>(std::min(weights[row], 1e6));
    }
    if ((rule.criterion == kEntropy || rule.criterion == kGainRatio) && whole_weights_ &&
        weight_ <= 4.0 * sorted.rows) {
      information_ = Information(static_cast<Offset>(weight_));
    }
    entries_ = Buffer<Entry>((size_ + 1) * (ranks_ ? 1 : sorted.columns));
    if (ranks_) {
      for (Offset row = 0, kept = 0; row < sorted.rows; kept += sides_[row++]) entries_[kept] = row;
      return;
    }
    job.for_blocks(sorted.columns, 1 + kSharedWork / sorted.rows, [&](Offset begin, Offset end) {
      for (Offset c = begin; c < end; ++c) {
        Entry* kept = column(c);
        const std::uint8_t* counts = sides_.data();
        for (const Entry entry : std::span(sorted[c], sorted.rows))
          *kept = entry, kept += counts[row_of(entry)];
      }
    });
  }

  Nodes run(std::uint64_t seed) {
    Worker& main = new_worker();
    Node& root = main.nodes.emplace_back();
    root.end = size_;
    root.seed = seed;
    main.tally.count(stretch(root, 0));
    describe(root, main);

    const Offset large =
        job_.threads() == 1 ? size_
                            : std::max(size_ / (4 * job_.threads()), kSharedWork / sorted_.columns);
    std::vector<Node*> small;
    grow_down(
        root, main,
        [&](Node& node) {
          if (node.end - node.begin > large) return true;
          small.push_back(&node);
          return false;
        },
        true);
    std::ranges::sort(small, {}, [](const Node* node) { return node->begin - node->end; });
    job_.share(std::ssize(small), [&](Job::Tasks& tasks) {
      Worker& worker = new_worker();
      for (Offset task; tasks.next(task);) {
        grow_down(*small[task], worker, [](Node&) { return true; }, false);
        job_.advance(static_cast<double>(small[task]->end - small[task]->begin) /
                     static_cast<double>(size_));
      }
    });
    return breadth_first(root, sorted_, rule_.classes);
  }

 private:
  static constexpr Offset kSharedWork = 1 << 16;  // entries that are worth waking threads for

  struct Worker {
    Worker(const Growth& growth)
        : tally(growth.rule_, growth.samples_.data(), growth.information_),
          splitter(growth.rule_, growth.loops_.trees),
          splits(growth.sorted_.columns),
          order(growth.sorted_.columns),
          resorted(growth.sorted_.columns) {}

    NodeTally tally;
    Splitter splitter;
    std::vector<Split> splits;                       // by turn
    std::vector<Index> order;                        // the column of each turn
    std::vector<std::vector<Entry>> resorted;        // by turn
    std::vector<std::pair<double, Index>> ceilings;  // of the turns, in the order to try them
    std::vector<ClassWeights> class_weights;         // of a node's rows, for those
    std::vector<Entry> scratch;
    std::vector<Offset> starts;  // of a split's branches
    std::deque<Node> nodes;
    std::vector<double> values;  // its nodes' tallies
  };

  Worker& new_worker() {
    const std::scoped_lock lock(mutex_);
    return workers_.emplace_back(*this);
  }

  Entry* column(Offset c) { return &entries_[c * (size_ + 1)]; }
  std::span<Entry> stretch(const Node& node, Offset c) {
    return {column(c) + node.begin, column(c) + node.end};
  }

  // The node's entries in the column of a turn, once they are gathered and sorted.
  std::span<Entry> entries_of(const Node& node, Index turn, Worker& worker) {
    if (!ranks_) return stretch(node, worker.order[turn]);
    return {worker.resorted[turn].data(), static_cast<std::size_t>(node.end - node.begin)};
  }

  // A row's ranks lie side by side, so those of all the turns are fetched together.
  void gather_turns(const Node& node, Index first, Index end, Worker& worker) {
    const std::span<const Entry> rows = stretch(node, 0);
    constexpr Index kTogether = 5;
    const Offset size = std::ssize(rows), stride = sorted_.columns;
    for (Index turn = first; turn < end; ++turn) {
      if (worker.resorted[turn].size() < rows.size()) worker.resorted[turn].resize(rows.size());
    }
    const std::uint32_t* const ranks = ranks_;
    const Sample* const samples = samples_.data();
    for (Index turn = first; turn < end; turn += kTogether) {
      // Spare places repeat the last turn, which is cheaper than a loop of unknown length.
      std::array<Entry*, kTogether> to;
      std::array<Offset, kTogether> columns;
      for (Index t = 0; t < kTogether; ++t) {
        to[t] = worker.resorted[std::min(turn + t, end - 1)].data();
        columns[t] = worker.order[std::min(turn + t, end - 1)];
      }
      for (Offset i = 0; i < size; ++i) {
        const std::uint32_t* coming = ranks + rows[std::min(i + 24, size - 1)] * stride;
        for (const Offset c : columns) __builtin_prefetch(coming + c);
        const Entry row = rows[i];
        __builtin_prefetch(samples + row);
        for (Index t = 0; t < kTogether; ++t)
          to[t][i] = Entry{ranks[row * stride + columns[t]]} << 32 | row;
      }
    }
  }

  void sort(std::span<Entry> entries, std::vector<Entry>& scratch) const {
    if (scratch.size() < entries.size()) scratch.resize(entries.size());
    if (entries.size() <= kShortSort) return short_sort(entries, scratch.data(), loops_.float32);
    radix_sort(entries, scratch.data(), rank_bits());
  }

  bool may_split(const Node& node) const {
    const Offset rows = node.end - node.begin;
    return node.depth < rule_.max_depth &&
           rows >= std::max(rule_.min_samples_split, 2 * rule_.min_samples_leaf);
  }

  // From the worker's tally.
  void describe(Node& node, Worker& worker) const {
    const NodeTally& tally = worker.tally;
    node.weight = tally.total[0];
    node.impurity = tally.impurity(rule_.criterion);
    node.splittable = !tally.pure() && may_split(node);
    node.values = &worker.values;
    node.first_value = std::ssize(worker.values);
    tally.save(worker.values);
  }

  template <class Wanted>
  void grow_down(Node& top, Worker& worker, const Wanted& wanted, bool shared) {
    std::vector<Node*> open{&top};
    for (Offset work = 0; !open.empty();) {
      Node& node = *open.back();
      open.pop_back();
      if (!node.splittable || !wanted(node)) continue;
      if ((work += node.end - node.begin) > kSharedWork) job_.checkpoint(), work = 0;
      if (const Split* split = choose(node, worker, shared)) divide(node, *split, worker, shared);
      for (Node* child = node.first_child; child; child = child->sibling) open.push_back(child);
    }
  }

  // Calls body(i, splitter, scratch) for each i below `count`, on all threads if `shared`.
  template <class Body>
  void for_each(Offset count, Worker& worker, bool shared, const Body& body) {
    if (!shared) {
      for (Offset i = 0; i < count; ++i) body(i, worker.splitter, worker.scratch);
      return;
    }
    job_.share(count, [&](Job::Tasks& tasks) {
      Splitter splitter(rule_, loops_.trees);
      thread_local std::vector<Entry> scratch;
      for (Offset i; tasks.next(i);) body(i, splitter, scratch);
    });
  }

  // A column that would need sorting is spared it if its ceiling is below another's gain.
  void order_by_ceiling(const Node& node, Index first, Index end, bool raises_floor,
                        Worker& worker) {
    const bool pays = raises_floor && ranks_ && rule_.criterion == kGini && rule_.classes == 2 &&
                      node.end - node.begin >= 32;
    worker.ceilings.clear();
    if (pays) {
      const std::span<const Entry> rows = stretch(node, 0);
      if (worker.class_weights.size() < rows.size()) worker.class_weights.resize(rows.size());
      std::ranges::transform(rows, worker.class_weights.begin(), [&](Entry row) {
        const auto [target, weight] = samples_[row];
        return ClassWeights{weight * (1 - target), weight * target};
      });
    }
    for (Index turn = first; turn < end; ++turn) {
      const bool bounded = pays && !sorted_.nominal[worker.order[turn]];
      worker.ceilings.emplace_back(bounded
                                       ? gini_ceiling(worker.tally, entries_of(node, turn, worker),
                                                      worker.class_weights.data(), rank_bits())
                                       : HUGE_VAL,
                                   turn);
    }
    if (pays) std::ranges::sort(worker.ceilings, std::greater{});
  }

  int rank_bits() const { return std::bit_width(static_cast<std::uint32_t>(sorted_.rows)); }

  const Split* choose(Node& node, Worker& worker, bool shared) {
    const NodeTally& tally = worker.tally;
    worker.tally.load(&(*node.values)[node.first_value]);
    const Index columns = sorted_.columns;
    const bool by_gain = rule_.criterion != kGainRatio && rule_.criterion != kLogworth;
    std::iota(worker.order.begin(), worker.order.end(), 0);
    // On one thread, a column need only look for cuts that beat the earlier ones.
    const bool raises_floor = by_gain && !shared;
    double floor = -tally.total[0];  // below any gain, whatever the scale of the weights
    const Split* best = nullptr;
    for (Index turn = 0, varied = 0; turn < columns && varied < rule_.max_features;) {
      const Index first = turn, end = std::min(columns, turn + rule_.max_features - varied);
      for (Index t = first; t < end && rule_.max_features < columns; ++t) {
        std::swap(worker.order[t],
                  worker.order[t + ((draw(node.seed) >> 32) * (columns - t) >> 32)]);
      }
      if (ranks_) gather_turns(node, first, end, worker);
      order_by_ceiling(node, first, end, raises_floor, worker);
      for_each(end - first, worker, shared, [&](Offset i, Splitter& splitter, auto& scratch) {
        const auto [ceiling, t] = worker.ceilings[i];
        const Index c = worker.order[t];
        const std::span<Entry> entries = entries_of(node, t, worker);
        Split& split = worker.splits[t];
        split.column = -1;
        split.varies = true;  // a constant column is all in one bin, which has the highest ceiling
        if (ceiling < floor) return;
        if (ranks_) sort(entries, scratch);
        split.varies = rank_of(entries.front()) != rank_of(entries.back());
        if (!split.varies ||
            !splitter.find(tally, entries, sorted_.nominal[c], node.log_paths, floor, split))
          return;
        split.column = c;
        // Below the gain, since a tie may yet go to an earlier turn.
        if (raises_floor) floor = std::max(floor, split.gain - 2 * tally.margin());
      });
      for (; turn < end; ++turn) {
        const Split& split = worker.splits[turn];
        varied += split.varies;
        const double margin = by_gain ? tally.margin() : 1e-12 * (1 + std::abs(split.worth));
        if (split.column >= 0 && (!best || split.worth > best->worth + margin)) best = &split;
      }
    }
    if (!best || (rule_.with_logworth && best->logworth < rule_.min_logworth)) return nullptr;
    if (rule_.min_gain <= 0) return best;
    const double gain = worker.splitter.impurity_gain(
        tally, entries_of(node, best - worker.splits.data(), worker), *best);
    return gain + tally.margin() >= rule_.min_gain * weight_ ? best : nullptr;
  }

  void divide(Node& node, const Split& split, Worker& worker, bool shared) {
    const std::span<Entry> entries = entries_of(node, &split - worker.splits.data(), worker);
    record(node, split, entries);
    std::vector<Offset>& starts = worker.starts;
    starts.assign(split.branches + 1, 0);
    for (Offset begin = 0; const Split::Run run : split.runs) {
      const auto mark = [&](auto* branches) {
        for (const Entry entry : entries.subspan(begin, run.end - begin))
          branches[row_of(entry)] = run.branch;
      };
      split.branches == 2 ? mark(sides_.data()) : mark(branch_of_.data());
      starts[run.branch + 1] += run.end - std::exchange(begin, run.end);
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const bool in_order = split.runs.size() == 2 && split.runs[0].branch == 0;
    if (!in_order) partition(entries, starts, worker.scratch);

    bool goes_on = false;
    double heaviest = 0;
    Node** link = &node.first_child;
    const double log_paths =
        node.log_paths + (rule_.depth_adjustment ? std::log10(split.branches) : 0);
    for (Index branch = 0; branch < split.branches; ++branch) {
      Node& child = worker.nodes.emplace_back();
      *std::exchange(link, &child.sibling) = &child;
      child.begin = node.begin + starts[branch];
      child.end = node.begin + starts[branch + 1];
      child.depth = node.depth + 1;
      child.seed = draw(node.seed);
      child.log_paths = log_paths;
    }
    describe_children(node, entries, worker);
    Index branch = 0;
    for (const Node* each = node.first_child; each; each = each->sibling, ++branch) {
      const Node& child = *each;
      goes_on |= child.splittable;
      if (node.missing_rows == 0 && child.weight > heaviest)
        heaviest = child.weight, node.missing_branch = branch;
    }
    if (!goes_on) return;
    if (ranks_) return partition(stretch(node, 0), starts, worker.scratch);
    for_each(sorted_.columns, worker, shared, [&](Offset c, Splitter&, auto& scratch) {
      if (c != node.column) partition(stretch(node, c), starts, scratch);
    });
  }

  // `entries` are the node's, in order of branch.
  void describe_children(const Node& node, std::span<const Entry> entries, Worker& worker) const {
    const auto count = [&](Node& child) {
      worker.tally.count(entries.subspan(child.begin - node.begin, child.end - child.begin));
      describe(child, worker);
    };
    if (node.branches > 2 || rule_.classes == 0 || !whole_weights_) {
      for (Node* child = node.first_child; child; child = child->sibling) count(*child);
      return;
    }
    Node *small = node.first_child, *large = small->sibling;
    if (small->end - small->begin > large->end - large->begin) std::swap(small, large);
    count(*small);
    worker.tally.complement(&(*node.values)[node.first_value]);
    describe(*large, worker);
  }

  void record(Node& node, const Split& split, std::span<const Entry> entries) const {
    node.column = split.column;
    node.branches = split.branches;
    node.chi_square = split.chi_square;
    node.logworth = split.logworth;
    node.missing_rows = std::ssize(entries) - split.present;
    node.missing_branch = split.runs.back().branch;
    const auto value = [&](Offset i) { return sorted_.value(entries[i], split.column); };
    if (sorted_.nominal[split.column]) {
      for (const Split::Run& run : split.runs) {
        if (run.end <= split.present)
          node.routes.emplace_back(static_cast<Index>(value(run.end - 1)), run.branch);
      }
    } else {
      node.below = entries[split.runs[0].end - 1];
      node.above = entries[std::min(split.runs[0].end, split.present - 1)];
    }
  }

  void partition(std::span<Entry> entries, const std::vector<Offset>& starts,
                 std::vector<Entry>& scratch) const {
    const Offset size = std::ssize(entries);
    if (std::ssize(scratch) < size + simd::kPadding) scratch.resize(size + simd::kPadding);
    if (starts.size() == 3)
      return loops_.trees.part_in_two(entries.data(), size, sides_.data(), scratch.data());
    std::vector<Offset> next = starts;
    for (const Entry entry : entries) scratch[next[branch_of_[row_of(entry)]]++] = entry;
    std::copy_n(scratch.begin(), entries.size(), entries.begin());
  }

  const SortedColumns& sorted_;
  const simd::LoopTable& loops_;
  const std::uint32_t* const ranks_;  // if nodes sort their own columns
  const Rule& rule_;
  Job& job_;
  Buffer<Sample> samples_;
  Buffer<std::uint8_t> sides_;  // each row's branch in a two-way split
  Buffer<Index> branch_of_;     // and in a wider one
  Information information_;
  Offset size_ = 0;  // rows with weight
  double weight_ = 0;
  bool whole_weights_ = true;
  Buffer<Entry> entries_;
  std::mutex mutex_;
  std::deque<Worker> workers_;
};

}  // namespace

Nodes grow(const SortedColumns& sorted, const double* targets, const double* weights,
           const Rule& rule, std::uint64_t seed, const simd::LoopTable& loops, Job& job) {
  return Growth(sorted, targets, weights, rule, loops, job).run(seed);
}

}  // namespace nearkin::trees
