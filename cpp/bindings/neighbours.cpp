#include <cstdint>
#include <memory>

#include "bindings/convert.hpp"
#include "neighbours/clusters.hpp"
#include "neighbours/pairwise.hpp"
#include "neighbours/scan.hpp"
#include "neighbours/tree.hpp"
#include "simd/dispatch.hpp"

namespace nearkin::bindings {
namespace {

// From a Minkowski tuple: p, and the weights or None.
template <class T>
Metric<T> as_metric(const simd::InstructionSet& isa, const py::tuple& minkowski, Index columns) {
  const auto p = minkowski[0].cast<double>();
  const auto weights =
      minkowski[1].is_none() ? std::span<const double>() : elements<double>(minkowski[1]);
  require(p >= 1 && (weights.empty() || std::ssize(weights) == columns), "no such metric");
  return {p, weights, columns, isa.loops<T>()};
}

template <class T, class Searcher>
py::tuple bind_search(const Searcher& searcher, const py::array& queries, Index k, bool skip_self,
                      const py::tuple& context) {
  const Points<T> points = as_points<T>(queries);
  require(points.columns == searcher.columns() && (!skip_self || points.count == searcher.size()),
          "shapes disagree");
  require(0 < k && k <= searcher.size() - skip_self, "k is out of range");
  auto distances = new_matrix<double>(points.count, k);
  auto indices = new_matrix<std::int64_t>(points.count, k);
  const NeighbourSearch<T> search{points, k, skip_self, distances.mutable_data(),
                                  indices.mutable_data()};
  run_job(context, [&](Job& job) { searcher.search(search, job); });
  return py::make_tuple(distances, indices);
}

template <class T>
void register_searchers(py::module_& module, const char* scan_name, const char* tree_name) {
  py::class_<Scan<T>>(module, scan_name).def("search", &bind_search<T, Scan<T>>);
  py::class_<Tree<T>>(module, tree_name)
      .def("search", &bind_search<T, Tree<T>>)
      .def("rows", [](const Tree<T>& tree) {
        auto rows = new_matrix<T>(tree.size(), tree.columns());
        tree.unpack(rows.mutable_data());
        return rows;
      });
}

template <template <class> class Searcher, class... Options>
py::object bind_searcher(const simd::InstructionSet& isa, const py::array& rows,
                         const py::tuple& minkowski, Options... options, const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) {
    const Points<T> points = as_points<T>(rows);
    require(points.count > 0, "there are no rows");
    const Metric<T> metric = as_metric<T>(isa, minkowski, points.columns);
    return py::cast(run_job(context, [&](Job& job) {
      return std::make_unique<Searcher<T>>(points, metric, options..., job);
    }));
  });
}

py::array bind_pairwise_distances(const simd::InstructionSet& isa, const py::array& rows,
                                  const py::array& others, const py::tuple& minkowski, bool squared,
                                  bool careful, const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) -> py::array {
    const Points<T> a = as_points<T>(rows), b = as_points<T>(others);
    require(a.columns == b.columns, "shapes disagree");
    const Metric<T> metric = as_metric<T>(isa, minkowski, a.columns);
    auto distances = new_matrix<T>(a.count, b.count);
    run_job(context, [&, out = distances.mutable_data()](Job& job) {
      pairwise_distances(a, b, metric, squared, careful, out, job);
    });
    return distances;
  });
}

py::tuple bind_assign_to_centres(const simd::InstructionSet& isa, const py::array& rows,
                                 const py::array& weights, const py::array& centres,
                                 const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) -> py::tuple {
    const Points<T> points = as_points<T>(rows), middles = as_points<T>(centres);
    const auto row_weights = elements<double>(weights);
    require(points.columns == middles.columns && middles.count > 0 &&
                std::ssize(row_weights) == points.count,
            "shapes disagree");
    py::array_t<Index> labels(points.count);
    py::array_t<T> squares(points.count);
    auto totals = new_matrix<double>(middles.count, middles.columns + 1);
    run_job(context, [&, l = labels.mutable_data(), s = squares.mutable_data(),
                      t = totals.mutable_data()](Job& job) {
      assign_to_centres(points, row_weights.data(), middles, isa.loops<T>(), l, s, t, job);
    });
    return py::make_tuple(labels, squares, totals);
  });
}

}  // namespace

void register_neighbours(py::module_& module) {
  register_searchers<float>(module, "Scan32", "Tree32");
  register_searchers<double>(module, "Scan64", "Tree64");
  module.def("scan", &bind_searcher<Scan, bool>, py::keep_alive<0, 2>());
  module.def("tree", &bind_searcher<Tree>);
  module.def("pairwise_distances", &bind_pairwise_distances);
  module.def("assign_to_centres", &bind_assign_to_centres);
}

}  // namespace nearkin::bindings
