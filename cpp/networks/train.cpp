// A step has two halves. First the threads share the batch's rows, and pass them forward and back.
// Then they share the tiles of the weights, and update each while its gradient is in the cache.
// No sum is ever split between threads, so their number changes no bit.
#include <cmath>

#include "core/denormals.hpp"
#include "core/pace.hpp"
#include "core/team.hpp"
#include "networks/signals.hpp"

namespace nearkin::networks {
namespace {

constexpr Offset kMostRows = 512;   // in one pass; a larger batch adds up the gradients of several
constexpr Offset kTileInputs = 48;  // whole squares and whole product tiles, at any vector width
constexpr Offset kMostTileBytes = (kTileInputs + 1) * 256;
constexpr Offset kBandBytes = 256 << 10;
constexpr double kWorkPerThread = 8e4;    // the products of a pass that are worth one more thread
constexpr double kLeastSharedWork = 1e7;  // and those of an epoch that are worth waking any

// Some rows of one panel of a layer. Row 0 is the biases.
struct Tile {
  int layer;
  Panel panel;
  Offset begin, end;
  Offset middle = 0;               // the weights of all earlier tiles, and half of its own
  alignas(64) double squares = 0;  // of its weights before each step, added up

  Offset size() const { return (end - begin) * panel.width; }
};

template <class T>
class Trainer {
 public:
  Trainer(const Network<T>& network, const Examples<T>& examples, const Optimiser<T>& optimiser)
      : network_(network),
        loops_(network.loops),
        examples_(examples),
        optimiser_(optimiser),
        batch_(std::min(optimiser.batch, std::ssize(examples.order))),
        rows_(Job::blocks(batch_, Job::blocks(batch_, kMostRows))),
        signals_(network, rows_),
        plain_(plain_layers(network)) {
    lay_out();
    for_arrays([&](int layer, T* plain, T* packed) {
      copy(plain_[layer], plain, packed_[layer], packed);
    });
    for (const Tile& tile : tiles_) mirror(tile);
  }

  EpochLoss run(Job& job) {
    const Offset size = std::ssize(examples_.order);
    const double work = static_cast<double>(rows_ + 8) * network_.size();
    const double most = work * size / rows_ < kLeastSharedWork ? 1 : job.threads();
    const auto threads = static_cast<int>(std::clamp(work / kWorkPerThread, 1.0, most));
    double loss = 0, squares = 0;
    Pace pace(threads);
    Team::run(job, threads, [&](Team& team) {
      for (Offset first = 0; first < size; first += batch_) {
        loss += take_step(first, std::min(batch_, size - first), team, pace, job);
      }
    });
    for_arrays([&](int layer, T* plain, T* packed) {
      copy(packed_[layer], packed, plain_[layer], plain);
    });
    for (const Tile& tile : tiles_) squares += tile.squares;
    return {loss / size, optimiser_.step.decay * squares / 2 / size};
  }

 private:
  void lay_out() {
    Offset size = 0, mirror_size = 0;
    for (int layer = 0; layer < network_.layers(); ++layer) {
      const Offset inputs = network_.widths[layer], units = network_.widths[layer + 1];
      size = packed_.emplace_back(Layout::packed(inputs + 1, units, size, loops_)).end;
      if (layer > 0) {
        mirror_size = mirrors_.emplace_back(Layout::packed(units, inputs, mirror_size, loops_)).end;
        hidden_errors_.emplace_back(rows_, inputs);
      }
      cut_into_tiles(layer);
    }
    Offset before = 0;
    for (Tile& tile : tiles_) tile.middle = before + tile.size() / 2, before += tile.size();
    weights_ = Buffer<T>(size, 0);
    first_ = Buffer<T>(size, 0);
    second_ = Buffer<T>(size, 0);
    mirror_ = Buffer<T>(mirror_size, 0);
    if (batch_ > rows_) gradient_ = Buffer<T>(size);
  }

  // Band by band of inputs, whose signals then stay in the cache from one panel to the next.
  void cut_into_tiles(int layer) {
    const Offset inputs = network_.widths[layer];
    const Offset band = Job::blocks(kBandBytes / sizeof(T) / rows_, kTileInputs) * kTileInputs;
    for (Offset first = 0; first < inputs; first += band) {
      for (const Panel& panel : packed_[layer].panels) {
        for (Offset input = first; input < std::min(first + band, inputs); input += kTileInputs) {
          tiles_.push_back(
              {layer, panel, input ? input + 1 : 0, std::min(input + kTileInputs, inputs) + 1});
        }
      }
    }
  }

  template <class Visit>
  void for_arrays(const Visit& visit) {
    for (int layer = 0; layer < network_.layers(); ++layer) {
      visit(layer, network_.parameters, weights_.data());
      visit(layer, optimiser_.first, first_.data());
      visit(layer, optimiser_.second, second_.data());
    }
  }

  // A run of tiles with about as many weights as each other member's.
  std::span<Tile> share_of_tiles(int member, int members) {
    const Offset total = tiles_.back().middle + tiles_.back().size() / 2;
    const auto edge = [&](int m) {
      return std::ranges::lower_bound(tiles_, total * m / members, {}, &Tile::middle);
    };
    return {edge(member), edge(member + 1)};
  }

  // Returns the summed loss of the batch, which is at [first, first + count) in the order.
  double take_step(Offset first, Offset count, Team& team, Pace& pace, Job& job) {
    const simd::Step<T> step = next_step(count);
    double loss = 0;
    for (Offset done = 0; done < count; done += rows_) {
      const Offset rows = std::min(rows_, count - done);
      const int members = pace.threads();
      team.each(members, [&](int member) {
        const Offset begin = rows * member / members, end = rows * (member + 1) / members;
        if (begin == end) return;
        const FlushDenormals flush;
        signals_.set_examples(examples_, first + done, begin, end, T{1} / count);
        signals_.forward(packed_, weights_.data(), begin, end, true);
        backward(begin, end);
      });
      team.each(members, [&](int member) {
        const FlushDenormals flush;
        for (Tile& tile : share_of_tiles(member, members)) {
          learn(tile, rows, done > 0, done + rows == count ? &step : nullptr);
        }
      });
      loss += signals_.loss(rows) * count;
      pace.count_step();
      if ((unwatched_ += (rows + 8) * std::ssize(tiles_)) > 10'000) {
        job.checkpoint();
        unwatched_ = 0;
      }
    }
    job.advance(static_cast<double>(count) / std::ssize(examples_.order));
    return loss;
  }

  simd::Step<T> next_step(Offset count) {
    simd::Step<T> step = optimiser_.step;
    step.decay /= count;
    const double steps = ++steps_;
    if (step.adam) {
      step.rate *=
          std::sqrt(1 - std::pow(step.beta_2, steps)) / (1 - std::pow(step.momentum, steps));
    }
    return step;
  }

  // The loss's gradient with respect to a layer's sums.
  Sheet<T>& errors(int layer) {
    return layer + 1 < network_.layers() ? hidden_errors_[layer] : signals_[layer + 1];
  }

  void backward(Offset begin, Offset end) {
    for (int layer = network_.layers() - 1; layer > 0; --layer) {
      const simd::Block<T> earlier = errors(layer - 1).block(begin, end);
      multiply(errors(layer)[begin], errors(layer).stride(), mirrors_[layer - 1], mirror_.data(),
               earlier, loops_);
      loops_.apply_slope(network_.activation, network_.steepness, signals_[layer][begin], earlier);
    }
  }

  // Takes the gradient of the rows that have just passed and, at the end of a batch, the step.
  void learn(Tile& tile, Offset rows, bool adds, const simd::Step<T>* step) {
    const int width = tile.panel.width;
    const Offset start = tile.panel.at(tile.begin);
    alignas(64) T scratch[kMostTileBytes / sizeof(T)];
    T* const gradient = batch_ > rows_ ? &gradient_[start] : scratch;
    Sheet<T>&inputs = signals_[tile.layer], &error = errors(tile.layer);
    loops_.multiply({inputs[0] - 1 + tile.begin, 1, inputs.stride(), error[0] + tile.panel.column,
                     error.stride(), gradient, width, tile.end - tile.begin, rows, width, adds,
                     &first_[start], tile.size()});
    if (!step) return;

    const auto update = [&](const simd::Step<T>& how, Offset from, Offset to) {
      return loops_.update(how, gradient + from, &weights_[start + from], &first_[start + from],
                           &second_[start + from], to - from);
    };
    const Offset biases = tile.begin == 0 ? width : 0;
    if (biases) {
      simd::Step<T> unpenalised = *step;
      unpenalised.decay = 0;
      update(unpenalised, 0, biases);
    }
    tile.squares += update(*step, biases, tile.size());
    mirror(tile);
  }

  // Errors pass back through a transposed copy of the weights. The first layer needs none.
  void mirror(const Tile& tile) {
    if (tile.layer == 0) return;
    const Panel& from = tile.panel;
    for (Offset row = std::max<Offset>(tile.begin, 1); row < tile.end; row += loops_.lanes) {
      const Panel& to = mirrors_[tile.layer - 1].panel_of(row - 1);
      for (Offset unit = 0; unit < from.width; unit += loops_.lanes) {
        loops_.transpose(&weights_[from.at(row) + unit], from.stride,
                         &mirror_[to.at(from.column + unit) + row - 1 - to.column], to.stride);
      }
    }
  }

  const Network<T>& network_;
  const simd::NetworkLoops<T>& loops_;
  const Examples<T>& examples_;
  const Optimiser<T>& optimiser_;
  const Offset batch_, rows_;
  Signals<T> signals_;
  std::vector<Sheet<T>> hidden_errors_;
  std::vector<Layout> plain_, packed_, mirrors_;
  Buffer<T> weights_, first_, second_, gradient_, mirror_;
  std::vector<Tile> tiles_;
  alignas(64) Offset steps_ = optimiser_.steps_taken;  // off the lines that all threads read
  Offset unwatched_ = 0;
};

}  // namespace

template <class T>
EpochLoss train_epoch(const Network<T>& network, const Examples<T>& examples,
                      const Optimiser<T>& optimiser, Job& job) {
  return Trainer<T>(network, examples, optimiser).run(job);
}

template EpochLoss train_epoch(const Network<float>&, const Examples<float>&,
                               const Optimiser<float>&, Job&);
template EpochLoss train_epoch(const Network<double>&, const Examples<double>&,
                               const Optimiser<double>&, Job&);

}  // namespace nearkin::networks
