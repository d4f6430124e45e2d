// What the networks and their inner loops pass to each other. Plain data only.
#pragma once

#include "core/types.hpp"

namespace nearkin::simd {

// c = a b, or c += a b. Each element adds its terms in order, so it has the same bits however the
// rows and columns are shared out.
template <class T>
struct Product {
  const T* a;  // element (row, k) is at row * a_row + k * a_step
  Offset a_row, a_step;
  const T* b;  // row k is at k * b_step
  Offset b_step;
  T* c;
  Offset c_row;
  Offset rows, depth;
  int width;  // whole vectors, and at most NetworkLoops::panel
  bool adds;
  // What the caller needs next, and another core may hold. It is fetched a line for each term.
  const T* later;
  Offset later_size;
};

// Part of a matrix whose rows are padded to whole vectors.
template <class T>
struct Block {
  T* values;
  Offset rows, columns, stride;
};

enum Activation : int { kIdentity, kRelu, kTanh, kSigmoid };

// The last layer's function and its loss.
enum Output : int {
  kNumbers,        // none, and half the squared error
  kProbabilities,  // a sigmoid if there is one unit and else the softmax, and the log loss
  kSigmoids,       // sigmoids, and half the squared error
};

// Turns the last layer's sums into the outputs or, given targets, into the loss's gradient.
template <class T>
struct Scoring {
  Output output;
  T steepness;
  const T* targets;  // for each row, its numbers or its class; or null
  const T* shares;   // of each row in the gradient
  T* losses;         // out: each row's
};

template <class T>
struct Step {
  bool adam, nesterov;
  T rate, decay;
  T momentum;  // Adam's beta 1
  T beta_2, epsilon;
};

template <class T>
struct NetworkLoops {
  int lanes;
  int panel;  // the most columns of a product
  void (*multiply)(const Product<T>&);
  // to = (row - centre) * scale. Meanwhile it fetches the row `later`.
  void (*standardise)(const T* row, const T* centre, const T* scale, Offset columns, T* to,
                      const T* later);
  void (*activate)(Activation, T steepness, Block<T> sums);
  // Multiplies by the activation's slope where its values were `outputs`, of the same stride.
  void (*apply_slope)(Activation, T steepness, const T* outputs, Block<T> errors);
  void (*score)(const Scoring<T>&, Block<T> sums);
  // Returns the sum of the squares of the weights as they were. `size` is whole vectors.
  T (*update)(const Step<T>&, const T* gradient, T* weights, T* first, T* second, Offset size);
  // Of a square of lanes x lanes.
  void (*transpose)(const T* from, Offset from_stride, T* to, Offset to_stride);
};

}  // namespace nearkin::simd
