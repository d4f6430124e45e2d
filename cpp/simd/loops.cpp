// Compiled once for each instruction set, with NEARKIN_LOOPS naming the table.
//
// The table is this object's only external symbol and is built at compile time. Everything that it
// includes has internal linkage and uses no library templates: otherwise the linker could keep an
// AVX-512 copy of a shared inline function, and an older CPU would crash in it.
#include "simd/loops.hpp"

#include "simd/bitsets.hpp"
#include "simd/centred.hpp"
#include "simd/distances.hpp"
#include "simd/layers.hpp"
#include "simd/margins.hpp"
#include "simd/panel_pass.hpp"
#include "simd/product.hpp"
#include "simd/scatter.hpp"
#include "simd/screen.hpp"
#include "simd/selection.hpp"
#include "simd/splits.hpp"
#include "simd/streams.hpp"

namespace nearkin::simd {
namespace {

template <class T, Sums sums>
constexpr SimilarityLoops<T> similarity_loops() {
  using Real = RealSums<T, sums>;
  using Cells = RealCells<T, sums>;
  SimilarityLoops<T> loops{};
  loops.real_panel = {pass_panel<Real>, Real::lanes, sizeof(Real)};
  loops.real_scatter = {scatter_row<Cells>, harvest_cells<Cells, T>, Cells::size};
  if constexpr (sums != kSquares) {
    loops.byte_panel = {pass_byte_panel<T, sums>, kByteLanes, sizeof(ByteSums<T, sums, 1>)};
    using Words = WordCells<T, sums>;
    loops.byte_scatter = {scatter_row<Words>, harvest_cells<Words, T>, Words::size};
  }
  return loops;
}

template <class T>
constexpr DistanceLoops<T> distance_loops() {
  return {
      .lanes = kLanes<T>,
      .fold_tile = {fold_tile<T, kAbsolutes>, fold_tile<T, kSquared>, fold_tile<T, kLargest>},
      .fold_pair = {fold_pair<T, kAbsolutes>, fold_pair<T, kSquared>, fold_pair<T, kLargest>},
      .places_within = places_within<T>,
      .square_roots = square_roots<T>,
      .row_minima = row_minima<T>,
      .add_rows = add_rows<T>,
      .encode = encode<T>,
  };
}

template <class T>
constexpr NetworkLoops<T> network_loops() {
  return {
      .lanes = kLanes<T>,
      .panel = kPanelVectors * kLanes<T>,
      .multiply = multiply<T>,
      .standardise = standardise<T>,
      .activate = activate<T>,
      .apply_slope = apply_slope<T>,
      .score = score<T>,
      .update = update<T>,
      .transpose = transpose<T>,
  };
}

template <class T>
constexpr Loops<T> loops() {
  return {
      .range = range<T>,
      .largest = largest<T>,
      .sum_of_squares = sum_of_squares<T>,
      .to_levels = to_levels<T>,
      .keep_best = keep_best<T>,
      .order_by_index = order_by_index<T>,
      .harvest_sums = harvest_sums<T>,
      .similarity = {similarity_loops<T, kProducts>(), similarity_loops<T, kCounts>(),
                     similarity_loops<T, kSquares>()},
      .distances = distance_loops<T>(),
      .screen = {screen, kScreenQueries, kScreenRows, kLanes<std::int32_t>, kLastByteCode,
                 kSignedByteOffset},
      .network = network_loops<T>(),
      .centred = {add_moments<T>, centre_rows<T, double>, centre_rows<T, T>, project<T>,
                  rescale<T>},
      .margins = {kernel_tile<T>, add_multiples<T>, optimise_pairs},
  };
}

}  // namespace

constinit const LoopTable NEARKIN_LOOPS = {
    loops<float>(), loops<double>(), intersect, {best_cut, part_in_two}};

}  // namespace nearkin::simd
