#include <numeric>

#include "core/denormals.hpp"
#include "networks/signals.hpp"

namespace nearkin::networks {
namespace {

constexpr Offset kRows = 96;

// The caller's own, or a packed copy if enough rows will pass to repay it.
template <class T>
struct Weights {
  std::vector<Layout> layers;
  const T* values;
  Buffer<T> packed;

  Weights(const Network<T>& network, Offset rows)
      : layers(plain_layers(network)), values(network.parameters) {
    if (rows < 4 * kRows) return;
    const std::vector<Layout> plain = layers;
    Offset size = 0;
    for (Layout& layer : layers) {
      size = (layer = Layout::packed(layer.rows, layer.columns, size, network.loops)).end;
    }
    packed = Buffer<T>(size, 0);
    for (std::size_t l = 0; l < layers.size(); ++l)
      copy(plain[l], values, layers[l], packed.data());
    values = packed.data();
  }
};

// Calls visit(signals, first, count) for each block of rows.
template <class T, class Visit>
void for_blocks(const Network<T>& network, Offset rows, Job& job, const Visit& visit) {
  const Offset blocks = Job::blocks(rows, kRows);
  const bool is_small = static_cast<double>(rows) * (network.size() + 500) < 1e7;
  job.share(blocks, is_small ? 1 : job.threads(), [&](Job::Tasks& tasks) {
    Signals<T> signals(network, std::min(rows, kRows));
    for (Offset block; tasks.next(block); job.advance(1.0 / blocks)) {
      const FlushDenormals flush;
      visit(signals, block * kRows, std::min(kRows, rows - block * kRows));
    }
  });
}

}  // namespace

template <class T>
void outputs(const Network<T>& network, Points<T> rows, T* results, Job& job) {
  const Weights<T> weights(network, rows.count);
  const Offset width = network.widths.back();
  for_blocks(network, rows.count, job, [&](Signals<T>& signals, Offset first, Offset count) {
    for (Offset row = 0; row < count; ++row) {
      signals.set_inputs(row, rows[first + row],
                         rows[std::min<Offset>(first + row + 8, rows.count - 1)]);
    }
    signals.forward(weights.layers, weights.values, 0, count, false);
    for (Offset row = 0; row < count; ++row) {
      std::copy_n(signals[network.layers()][row], width, results + (first + row) * width);
    }
  });
}

template <class T>
double mean_loss(const Network<T>& network, const Examples<T>& examples, Job& job) {
  const Offset rows = std::ssize(examples.order);
  const Weights<T> weights(network, rows);
  std::vector<double> losses(Job::blocks(rows, kRows));
  for_blocks(network, rows, job, [&](Signals<T>& signals, Offset first, Offset count) {
    signals.set_examples(examples, first, 0, count, 1);
    signals.forward(weights.layers, weights.values, 0, count, true);
    losses[first / kRows] = signals.loss(count);
  });
  return std::accumulate(losses.begin(), losses.end(), 0.0) / rows;
}

template void outputs(const Network<float>&, Points<float>, float*, Job&);
template void outputs(const Network<double>&, Points<double>, double*, Job&);
template double mean_loss(const Network<float>&, const Examples<float>&, Job&);
template double mean_loss(const Network<double>&, const Examples<double>&, Job&);

}  // namespace nearkin::networks
