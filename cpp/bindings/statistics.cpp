#include "bindings/convert.hpp"
#include "simd/dispatch.hpp"
#include "statistics/row_sums.hpp"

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
        isa.loops<T>().add_moments(rows[a], b - a, rows.columns, from.data(), &w[a], sums);
      });
    });
    return result;
  });
}

}  // namespace

void register_statistics(py::module_& module) { module.def("column_sums", &bind_column_sums); }

}  // namespace nearkin::bindings
