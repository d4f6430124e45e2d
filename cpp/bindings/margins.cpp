#include "bindings/convert.hpp"
#include "margins/kernel_sums.hpp"
#include "margins/working_set.hpp"
#include "simd/dispatch.hpp"

namespace nearkin::bindings {
namespace {

simd::KernelFunction as_function(const py::tuple& f) {
  return {f[0].cast<int>(), f[1].cast<double>(), f[2].cast<double>()};
}

py::array bind_kernel_sums(const simd::InstructionSet& isa, const py::tuple& f,
                           const py::array& rows, const py::array& centres,
                           const py::array& factors, const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) -> py::array {
    const Points<T> a = as_points<T>(rows), b = as_points<T>(centres);
    const Points<double> by = as_points<double>(factors);
    require(a.columns == b.columns && by.columns == b.count, "shapes disagree");
    auto sums = new_matrix<double>(by.count, a.count);
    run_job(context, [&, function = as_function(f), out = sums.mutable_data()](Job& job) {
      margins::kernel_sums(function, a, b, by, isa.loops<T>(), out, job);
    });
    return sums;
  });
}

Offset bind_optimise(const simd::InstructionSet& isa, const py::tuple& f, const py::array& rows,
                     py::array state, double tolerance, Offset steps, const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) {
    const Points<T> points = as_points<T>(rows);
    require(points.count > 0 && std::ssize(elements<double>(state)) == 4 * Offset{points.count},
            "shapes disagree");
    require(tolerance > 0 && steps >= 0, "the steps would not end");
    auto* const changing = static_cast<double*>(state.mutable_data());
    return run_job(context, [&, function = as_function(f)](Job& job) {
      return margins::optimise(function, points, changing, tolerance, steps, isa.loops<T>(), job);
    });
  });
}

}  // namespace

void register_margins(py::module_& module) {
  module.def("kernel_sums", &bind_kernel_sums);
  module.def("optimise_multipliers", &bind_optimise);
}

}  // namespace nearkin::bindings
