#include <algorithm>
#include <memory>
#include <vector>

#include "bindings/convert.hpp"
#include "simd/dispatch.hpp"
#include "trees/forest.hpp"
#include "trees/grow.hpp"

namespace nearkin::bindings {
namespace {

using namespace trees;

std::unique_ptr<SortedColumns> bind_grower(const py::array& rows, const py::array& nominal,
                                           const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) {
    const Points<T> matrix = as_points<T>(rows);
    const auto is_nominal = elements<bool>(nominal);
    require(matrix.count > 0 && std::ssize(is_nominal) == matrix.columns, "shapes disagree");
    return run_job(context, [&](Job& job) {
      return std::make_unique<SortedColumns>(matrix, is_nominal, job);
    });
  });
}

py::tuple bind_grow(const SortedColumns& sorted, const simd::InstructionSet& isa,
                    const py::array& targets, const py::array& weights, const py::tuple& r,
                    std::uint64_t seed, const py::tuple& context) {
  const Rule rule{static_cast<Criterion>(r[0].cast<int>()),
                  r[1].cast<Index>(),
                  r[2].cast<bool>(),
                  r[3].cast<Offset>(),
                  r[4].cast<Offset>(),
                  r[5].cast<Offset>(),
                  r[6].cast<double>(),
                  r[7].cast<double>(),
                  r[8].cast<bool>(),
                  r[9].cast<bool>(),
                  r[10].cast<bool>(),
                  r[11].cast<Index>(),
                  r[12].cast<double>()};
  const auto y = elements<double>(targets), w = elements<double>(weights);
  require(std::ssize(y) == sorted.rows && std::ssize(w) == sorted.rows, "shapes disagree");
  require(rule.min_samples_leaf > 0 && rule.max_features > 0, "no such rule");
  require(std::ranges::any_of(w, [](double weight) { return weight > 0; }), "no row has weight");
  const Nodes nodes = run_job(context, [&](Job& job) {
    return grow(sorted, y.data(), w.data(), rule, seed, *isa.table, job);
  });
  const auto copy = [](const auto& vector) { return py::array(std::ssize(vector), vector.data()); };
  return py::make_tuple(
      copy(nodes.column), copy(nodes.threshold), copy(nodes.branches), copy(nodes.missing_branch),
      copy(nodes.missing_rows), copy(nodes.route_counts), copy(nodes.route_categories),
      copy(nodes.route_branches), copy(nodes.rows), copy(nodes.weight), copy(nodes.impurity),
      copy(nodes.value).reshape({std::ssize(nodes.rows), py::ssize_t{-1}}), copy(nodes.chi_square),
      copy(nodes.logworth));
}

// The trees' contents were checked when they were grown or loaded.
std::unique_ptr<Forest> bind_forest(const py::tuple& trees) {
  std::vector<TreeView> views;
  for (const py::handle tree : trees) {
    const auto indices = [&](const char* name) { return elements<Index>(tree.attr(name)); };
    views.push_back({indices("column"), elements<double>(tree.attr("threshold")),
                     indices("branches"), indices("missing_branch"), indices("route_counts"),
                     indices("route_categories"), indices("route_branches"),
                     elements<double>(tree.attr("value"))});
    require(!views.back().column.empty(), "a tree has no nodes");
  }
  require(!views.empty(), "there are no trees");
  return std::make_unique<Forest>(views);
}

template <class Out>
py::array bind_visit(const Forest& forest, const py::array& rows, const py::tuple& context) {
  constexpr bool leaves = std::is_same_v<Out, Index>;
  return with_type_of(rows, [&]<class T>(T) -> py::array {
    const Points<T> points = as_points<T>(rows);
    require(points.columns >= forest.columns(), "shapes disagree");
    auto result = new_matrix<Out>(points.count, leaves ? forest.size() : forest.width());
    run_job(context, [&, out = result.mutable_data()](Job& job) {
      if constexpr (leaves) {
        forest.leaves(points, out, job);
      } else {
        forest.sums(points, out, job);
      }
    });
    return result;
  });
}

}  // namespace

void register_trees(py::module_& module) {
  py::class_<SortedColumns>(module, "SortedColumns").def("grow", &bind_grow);
  py::class_<Forest>(module, "Forest")
      .def("leaves", &bind_visit<Index>)
      .def("sums", &bind_visit<double>);
  module.def("sort_columns", &bind_grower, py::keep_alive<0, 1>());
  module.def("forest", &bind_forest, py::keep_alive<0, 1>());
}

}  // namespace nearkin::bindings
