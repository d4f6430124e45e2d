// What the support vector machines and their inner loops pass to each other. Plain data only.
#pragma once

#include "core/types.hpp"
#include "simd/distance_types.hpp"

namespace nearkin::simd {

// exp(-gamma |a - b|^2) if the degree is 0, and else (gamma a.b + offset)^degree.
struct KernelFunction {
  int degree;
  double gamma, offset;
};

// Maximises the dual over `size` multipliers, a whole number of vectors. Each is signed by its
// class and lies within its bounds; its pull is its class's sign less the machine's sum at its row.
struct Subproblem {
  const double* kernel;  // with rows of `size`
  const double* diagonal;
  const double* lower;
  const double* upper;
  double* multipliers;
  double* pulls;
  Offset size;
  double tolerance;
};

template <class T>
struct MarginLoops {
  // Fills the tile with the function's values. It has no weights.
  void (*kernel_tile)(const KernelFunction&, const Tile<T>&);
  // Adds the rows of `values`, each times its factor, to `sums`. `width` is whole vectors.
  void (*add_multiples)(const T* values, Offset rows, Offset width, const double* factors,
                        double* sums);
  // Takes up to `steps` steps, and returns how many.
  Offset (*optimise_pairs)(const Subproblem&, Offset steps);
};

}  // namespace nearkin::simd
