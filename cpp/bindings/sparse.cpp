#include <algorithm>

#include "bindings/convert.hpp"
#include "sparse/edits.hpp"
#include "sparse/transpose.hpp"

namespace nearkin::bindings {
namespace {

py::tuple bind_transpose(const py::tuple& rows, const py::tuple& context) {
  return with_value_type(rows, [&]<class T>(T) {
    const CsrView<T> view = as_csr<T>(rows);
    return to_tuple(run_job(context, [&](Job& job) { return transpose(view, job); }));
  });
}

py::tuple bind_gather_rows(const py::tuple& first, const py::object& moves, const py::tuple& second,
                           const py::array& sources, const py::tuple& context) {
  return with_value_type(first, [&]<class T>(T) {
    const CsrView<T> a = as_csr<T>(first), b = as_csr<T>(second);
    const auto rows = elements<Index>(sources);
    const auto to = moves.is_none() ? std::span<const Index>() : elements<Index>(moves);
    const auto within = [](std::span<const Index> places, Offset least, Offset end) {
      return std::ranges::all_of(places,
                                 [=](Index place) { return least <= place && place < end; });
    };
    require(within(rows, -1, Offset{a.rows} + b.rows) && within(to, 0, b.columns) &&
                (to.empty() ? a.columns <= b.columns : std::ssize(to) == a.columns),
            "shapes disagree");
    return to_tuple(run_job(context, [&](Job& job) {
      return gather_rows(a, to.empty() ? nullptr : to.data(), b, rows, job);
    }));
  });
}

py::array bind_entries_in(const py::tuple& rows, const py::array& is_wanted,
                          const py::tuple& context) {
  return with_value_type(rows, [&]<class T>(T) {
    const CsrView<T> view = as_csr<T>(rows);
    const auto flags = elements<bool>(is_wanted);
    require(std::ssize(flags) == view.columns, "shapes disagree");
    return to_array(
        run_job(context, [&](Job& job) { return entries_in(view, flags.data(), job); }));
  });
}

bool bind_is_canonical(const py::tuple& rows, const py::tuple& context) {
  return with_value_type(rows, [&]<class T>(T) {
    const CsrView<T> view = as_csr<T>(rows);
    return run_job(context, [&](Job& job) { return is_canonical(view, job); });
  });
}

py::array bind_column_squares(const py::tuple& rows, const py::tuple& context) {
  return with_value_type(rows, [&]<class T>(T) {
    const CsrView<T> view = as_csr<T>(rows);
    return to_array(run_job(context, [&](Job& job) { return column_squares(view, job); }));
  });
}

}  // namespace

void register_sparse(py::module_& module) {
  module.def("transpose", &bind_transpose);
  module.def("is_canonical", &bind_is_canonical);
  module.def("gather_rows", &bind_gather_rows);
  module.def("entries_in", &bind_entries_in);
  module.def("column_squares", &bind_column_squares);
}

}  // namespace nearkin::bindings
