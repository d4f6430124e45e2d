#include <vector>

#include "bindings/convert.hpp"
#include "simd/dispatch.hpp"
#include "statistics/products.hpp"
#include "statistics/stack.hpp"

namespace nearkin::bindings {
namespace {

py::array bind_column_sums(const simd::InstructionSet& isa, const py::array& matrix,
                           const py::array& origin, const py::array& weights,
                           const py::tuple& context) {
  return with_type_of(matrix, [&]<class T>(T) -> py::array {
    const Points<T> rows = as_points<T>(matrix);
    const auto from = elements<double>(origin), w = elements<double>(weights);
    require(rows.count > 0 && std::ssize(from) == rows.columns && std::ssize(w) == rows.count,
            "shapes disagree");
    auto result = new_matrix<double>(2, rows.columns);
    const std::span<double> totals(result.mutable_data(), result.size());
    run_job(context, [&](Job& job) {
      sum_over_rows(rows.count, rows.columns, totals, job, [&](Offset a, Offset b, double* sums) {
        isa.loops<T>().centred.add_moments(rows[a], b - a, rows.columns, from.data(), &w[a], sums);
      });
    });
    return result;
  });
}

py::array bind_cross_products(const simd::InstructionSet& isa, const py::array& matrix,
                              const py::array& origin, const py::object& weights,
                              const py::array& series, bool rough, const py::tuple& context) {
  return with_type_of(matrix, [&]<class T>(T) -> py::array {
    const bool by_column = !(matrix.flags() & py::array::c_style);
    Points<T> rows = as_points<T>(by_column ? py::array(matrix.attr("T")) : matrix);
    if (by_column) std::swap(rows.count, rows.columns);
    const auto from = elements<double>(origin), values = elements<double>(series);
    const auto w = weights.is_none() ? std::span<const double>() : elements<double>(weights);
    require(rows.count > 0 && std::ssize(from) == rows.columns && values.size() % rows.count == 0 &&
                (w.empty() ? !values.empty() : std::ssize(w) == rows.count),
            "shapes disagree");
    const CrossProducts<T> wanted{rows,          by_column,
                                  from.data(),   w.empty() ? nullptr : w.data(),
                                  values.data(), std::ssize(values) / rows.count};
    auto result = new_matrix<double>(wanted.height(), wanted.width());
    run_job(context, [&, out = result.mutable_data()](Job& job) {
      const simd::Loops<T>& loops = isa.loops<T>();
      if (rough) return cross_products(wanted, loops.centred.to_own_type, loops.network, out, job);
      cross_products(wanted, loops.centred.to_doubles, isa.loops<double>().network, out, job);
    });
    return result;
  });
}

py::array bind_project(const simd::InstructionSet& isa, const py::array& matrix,
                       const py::array& origin, const py::array& coefficients,
                       const py::tuple& context) {
  return with_type_of(matrix, [&]<class T>(T) -> py::array {
    const Points<T> rows = as_points<T>(matrix);
    const auto from = elements<double>(origin), by = elements<double>(coefficients);
    require(std::ssize(from) == rows.columns && by.size() == from.size() + 1, "shapes disagree");
    py::array_t<double> results(rows.count);
    run_job(context, [&, out = results.mutable_data()](Job& job) {
      job.for_blocks(rows.count, 1 + 250'000 / (rows.columns + 8), [&](Offset a, Offset b) {
        isa.loops<T>().centred.project(rows[a], b - a, rows.columns, from.data(), by.data(),
                                       out + a);
      });
    });
    return results;
  });
}

void bind_rescale(const simd::InstructionSet& isa, const py::array& matrix, const py::array& steps,
                  double low, py::array& results, const py::tuple& context) {
  with_type_of(matrix, [&]<class T>(T) {
    const Points<T> rows = as_points<T>(matrix), room = as_points<T>(results);
    const auto by = elements<double>(steps);
    require(std::ssize(by) == 3 * Offset{rows.columns} && room.count == rows.count &&
                room.columns >= rows.columns,
            "shapes disagree");
    run_job(context, [&, out = static_cast<T*>(results.mutable_data())](Job& job) {
      job.for_blocks(rows.count, 1 + 50'000 / rows.columns, [&](Offset a, Offset b) {
        isa.loops<T>().centred.rescale(rows[a], b - a, rows.columns, by.data(), low,
                                       out + a * room.columns, room.columns);
      });
    });
  });
}

double bind_largest(const simd::InstructionSet& isa, const py::array& array,
                    const py::tuple& context) {
  return with_type_of(array, [&]<class T>(T) -> double {
    constexpr Offset kBlock = 1 << 16;
    const auto values = elements<T>(array);
    std::vector<T> parts(Job::blocks(std::ssize(values), kBlock));
    run_job(context, [&](Job& job) {
      job.for_blocks(std::ssize(values), kBlock, [&](Offset a, Offset b) {
        parts[a / kBlock] = isa.loops<T>().largest(&values[a], b - a);
      });
    });
    return isa.loops<T>().largest(parts.data(), std::ssize(parts));
  });
}

// The columns are of the matrix's type, and have any stride.
py::array bind_stack_columns(const py::list& arrays, const py::tuple& context) {
  return with_type_of(arrays[0], [&]<class T>(T) -> py::array {
    const py::ssize_t rows = py::len(arrays[0]), width = py::len(arrays);
    std::vector<std::pair<const char*, Offset>> columns;
    for (const py::handle object : arrays) {
      require(py::isinstance<py::array_t<T>>(object), "types disagree");
      const auto array = py::reinterpret_borrow<py::array>(object);
      require(array.ndim() == 1 && array.size() == rows, "shapes disagree");
      columns.emplace_back(static_cast<const char*>(array.data()), array.strides(0));
    }
    auto matrix = new_matrix<T>(rows, width);
    run_job(context, [&, out = matrix.mutable_data()](Job& job) {
      stack_columns<T>(columns, rows, out, job);
    });
    return matrix;
  });
}

}  // namespace

void register_statistics(py::module_& module) {
  module.def("stack_columns", &bind_stack_columns);
  module.def("largest", &bind_largest);
  module.def("column_sums", &bind_column_sums);
  module.def("cross_products", &bind_cross_products);
  module.def("project", &bind_project);
  module.def("rescale", &bind_rescale);
}

}  // namespace nearkin::bindings
