#pragma once

#include <algorithm>
#include <vector>

#include "core/buffer.hpp"
#include "networks/network.hpp"
#include "networks/panels.hpp"

namespace nearkin::networks {

// A value for each unit of a layer and each of some rows. A 1 stands before every row, so that
// the biases are just one more row of weights.
template <class T>
class Sheet {
 public:
  Sheet(Offset rows, Offset units)
      // An odd number of cache lines, so that a column spreads over all of the cache's sets.
      : units_(units),
        stride_(((Job::blocks(units, kLine) + 1) | 1) * kLine),
        values_(rows * stride_ + kLine, T{}) {
    for (Offset row = 0; row < rows; ++row) (*this)[row][-1] = 1;
  }

  T* operator[](Offset row) { return values_.data() + kLine + row * stride_; }
  Offset stride() const { return stride_; }
  simd::Block<T> block(Offset begin, Offset end) {
    return {(*this)[begin], end - begin, units_, stride_};
  }

 private:
  static constexpr Offset kLine = 64 / sizeof(T);

  Offset units_, stride_;
  Buffer<T> values_;
};

// Some rows on their way through a network. Threads may pass different rows at once.
template <class T>
class Signals {
 public:
  Signals(const Network<T>& network, Offset rows)
      : network_(network), targets_(rows * network.targets()), shares_(rows), losses_(rows) {
    for (const Index width : network.widths) sheets_.emplace_back(rows, width);
  }

  // The inputs of a layer, or after the last its results.
  Sheet<T>& operator[](int layer) { return sheets_[layer]; }

  void set_inputs(Offset row, const T* values, const T* later) {
    network_.loops.standardise(values, network_.centre, network_.scale, network_.widths[0],
                               sheets_[0][row], later);
  }

  // Row r becomes the example at place first + r of the order, whose weight is scaled by `share`.
  void set_examples(const Examples<T>& examples, Offset first, Offset begin, Offset end, T share) {
    const Offset width = network_.targets(), last = std::ssize(examples.order) - 1;
    const Offset ahead = 1 + kFetchedBytes / (examples.rows.columns * sizeof(T));
    for (Offset row = begin; row < end; ++row) {
      const Offset now = examples.order[first + row];
      const Offset later = examples.order[std::min(first + row + ahead, last)];
      set_inputs(row, examples.rows[now], examples.rows[later]);
      __builtin_prefetch(examples.targets + later * width);
      if (examples.weights) __builtin_prefetch(examples.weights + later);
      for (Offset i = 0; i < width; ++i) {
        targets_[row * width + i] = examples.targets[now * width + i];
      }
      shares_[row] = examples.weights ? share * examples.weights[now] : share;
    }
  }

  // Leaves the outputs in the last sheet or, for examples, the gradient of their loss.
  void forward(const std::vector<Layout>& layers, const T* weights, Offset begin, Offset end,
               bool are_examples) {
    const auto& loops = network_.loops;
    for (int layer = 0; layer < network_.layers(); ++layer) {
      const simd::Block<T> sums = sheets_[layer + 1].block(begin, end);
      multiply(sheets_[layer][begin] - 1, sheets_[layer].stride(), layers[layer], weights, sums,
               loops);
      if (layer + 1 < network_.layers()) {
        loops.activate(network_.activation, network_.steepness, sums);
      }
    }
    loops.score({network_.output, network_.steepness,
                 are_examples ? &targets_[begin * network_.targets()] : nullptr, &shares_[begin],
                 &losses_[begin]},
                sheets_.back().block(begin, end));
  }

  // Of the first rows, each times its share.
  double loss(Offset rows) const {
    double sum = 0;
    for (Offset row = 0; row < rows; ++row) sum += double{shares_[row]} * losses_[row];
    return sum;
  }

 private:
  static constexpr Offset kFetchedBytes = 8 << 10;

  const Network<T>& network_;
  std::vector<Sheet<T>> sheets_;
  Buffer<T> targets_, shares_, losses_;
};

template <class T>
std::vector<Layout> plain_layers(const Network<T>& network) {
  std::vector<Layout> layers;
  for (int layer = 0; layer < network.layers(); ++layer) {
    layers.push_back(Layout::plain(network.widths[layer] + 1, network.widths[layer + 1],
                                   network.start(layer), network.loops));
  }
  return layers;
}

}  // namespace nearkin::networks
