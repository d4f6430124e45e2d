// Multilayer networks: their outputs, their loss, and an epoch of back-propagation.
#pragma once

#include <span>

#include "core/job.hpp"
#include "core/points.hpp"
#include "simd/network_types.hpp"

namespace nearkin::networks {

// The layers follow each other in `parameters`, each as its biases and then a row of weights for
// each of its inputs. simd::kPadding elements follow the last.
template <class T>
struct Network {
  std::span<const Index> widths;  // from the inputs to the outputs
  simd::Activation activation;
  simd::Output output;
  T steepness;
  const T* centre;  // an input is (column - centre) * scale
  const T* scale;
  T* parameters;
  const simd::NetworkLoops<T>& loops;

  int layers() const { return static_cast<int>(widths.size()) - 1; }
  Index targets() const { return output == simd::kNumbers ? widths.back() : 1; }

  // Where a layer begins.
  Offset start(int layer) const {
    Offset before = 0;
    for (int l = 0; l < layer; ++l) before += (Offset{widths[l]} + 1) * widths[l + 1];
    return before;
  }

  Offset size() const { return start(layers()); }
};

template <class T>
struct Examples {
  Points<T> rows;
  const T* targets;               // for each row, its numbers or its class
  const T* weights;               // null, or with a mean of 1 over `order`
  std::span<const Offset> order;  // the rows to use
};

template <class T>
struct Optimiser {
  simd::Step<T> step;  // with the rate before Adam's correction, and the decay for one row
  Offset batch;
  Offset steps_taken;
  T* first;  // the velocities or Adam's moments, laid out as the parameters
  T* second;
};

// Means over an epoch's rows, each taken just before the row's step.
struct EpochLoss {
  double loss, penalty;
};

template <class T>
void outputs(const Network<T>& network, Points<T> rows, T* results, Job& job);

template <class T>
double mean_loss(const Network<T>& network, const Examples<T>& examples, Job& job);

template <class T>
EpochLoss train_epoch(const Network<T>& network, const Examples<T>& examples,
                      const Optimiser<T>& optimiser, Job& job);

}  // namespace nearkin::networks
