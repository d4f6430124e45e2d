// The table of inner loops. loops.cpp fills one for each instruction set.
#pragma once

#include <cstdint>

#include "core/types.hpp"
#include "simd/distance_types.hpp"
#include "simd/margin_types.hpp"
#include "simd/network_types.hpp"
#include "simd/similarity_types.hpp"
#include "simd/tree_types.hpp"

namespace nearkin::simd {

// Where a loop says so, it reads or writes up to this many elements past the end of an array.
inline constexpr int kPadding = 64;

template <class T, class Value>
struct PanelLoop {
  void (*run)(const PanelPass<T, Value>&);
  int lanes;
  int partial_bytes;  // of one row's unfinished sums
};

template <class T, class Value>
struct ScatterLoop {
  Offset (*scatter_row)(const Scatter<T, Value>&, Offset begin, Offset end);
  Offset (*harvest_cells)(const Scatter<T, Value>&, const Index* touched, Offset count, Index self,
                          T own_squares, T floor, T* scores, Index* indices);
  int cell_size;  // in parts
};

template <class T>
struct SimilarityLoops {
  PanelLoop<T, T> real_panel;
  ScatterLoop<T, T> real_scatter;
  PanelLoop<T, std::uint8_t> byte_panel;  // these two not for kSquares
  ScatterLoop<T, std::uint8_t> byte_scatter;
};

template <class T>
struct DistanceLoops {
  int lanes;  // points in a strip
  void (*fold_tile[kKindsOfFolds])(const Tile<T>&);
  double (*fold_pair[kKindsOfFolds])(const T* a, const T* b, const double* weights, Offset columns);
  // Writes, with padding, each place i at which sums[i] <= limits[i % period], and returns how many
  // they are. `period` is whole strips and divides `size`.
  Offset (*places_within)(const T* sums, Offset size, const T* limits, Offset period,
                          Index* places);
  void (*square_roots)(const T* values, Offset size, T* roots);
  // The first lowest of each row of sums, whose width is whole strips.
  void (*row_minima)(const T* sums, Offset rows, Offset width, Index* places, T* minima);
  // Adds each weighted row, and then its weight, to its label's row of `sums`.
  void (*add_rows)(const T* rows, Offset count, Offset columns, const Index* labels,
                   const double* weights, double* sums, Offset stride);
  double (*encode)(const Lattice&, const T* point, std::uint8_t* codes);
};

struct ScreenLoop {
  void (*run)(const ScreenPass&);
  int queries;  // in a pass
  int rows;     // in one step of a pass
  int lanes;    // rows in a strip
  int last_code;
  int query_offset;  // to take off each of a query's codes
};

// Writes each (row - origin, 1) to `plain` and, if there are weights, its multiple to `weighted`.
template <class T, class Sum>
using CentreRows = void (*)(const T* rows, Offset count, Offset columns, const double* origin,
                            const double* weights, Sum* plain, Offset plain_stride, Sum* weighted,
                            Offset weighted_stride);

template <class T>
struct CentredLoops {
  // Adds each weighted row - origin to `sums`, and its weighted squares to the row after.
  void (*add_moments)(const T* rows, Offset count, Offset columns, const double* origin,
                      const double* weights, double* sums);
  CentreRows<T, double> to_doubles;
  CentreRows<T, T> to_own_type;
  // The dot product of each (row - origin, 1) with the coefficients.
  void (*project)(const T* rows, Offset count, Offset columns, const double* origin,
                  const double* coefficients, double* results);
  // (row - origin) / scale + low. `steps` has a row each of fills for NaN, origins and scales.
  void (*rescale)(const T* rows, Offset count, Offset columns, const double* steps, double low,
                  T* results, Offset stride);
};

template <class T>
struct Range {
  T lowest;
  T highest;
};

template <class T>
struct Loops {
  Range<T> (*range)(const T* values, Offset size);
  T (*largest)(const T* values, Offset size);  // magnitude, or NaN if there is one
  T (*sum_of_squares)(const T* values, Offset size);
  // Writes values * scale, which must be within a byte's range. False if one is no whole number.
  bool (*to_levels)(const T* values, Offset size, T scale, std::uint8_t* levels);

  // Moves the k best of `size` entries to the front and returns the k-th score. A tie goes to the
  // lower index. `scratch` holds `size` indices.
  T (*keep_best)(T* scores, Index* indices, Offset size, Offset k, Index* scratch);
  void (*order_by_index)(const T* scores, const Index* indices, Offset size, T* sorted_scores,
                         Index* sorted_indices);
  // Clears sums[first, first + count), with padding. Writes those that reach `floor`, which must be
  // positive, with their places, and returns how many they are.
  Offset (*harvest_sums)(T* sums, Offset first, Offset count, T floor, T* scores, Index* places);

  SimilarityLoops<T> similarity[kKindsOfSums];
  DistanceLoops<T> distances;
  ScreenLoop screen;
  NetworkLoops<T> network;
  CentredLoops<T> centred;
  MarginLoops<T> margins;
};

// Writes the words that have the bits of both, and counts those bits.
using Intersect = Index (*)(const std::uint64_t* a, const std::uint64_t* b, Offset words,
                            std::uint64_t* both);

struct LoopTable {
  Loops<float> float32;
  Loops<double> float64;
  Intersect intersect;
  TreeLoops trees;
};

extern const LoopTable baseline_loops, avx2_loops, avx512_loops, vnni_loops;

}  // namespace nearkin::simd
