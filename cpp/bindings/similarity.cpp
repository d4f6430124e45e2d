#include "similarity/similarity.hpp"

#include "bindings/convert.hpp"
#include "simd/dispatch.hpp"

namespace nearkin::bindings {
namespace {

SimilarityOptions as_options(const py::tuple& rule) {
  const SimilarityOptions options{rule[0].cast<Index>(), rule[1].cast<bool>(), rule[2].cast<bool>(),
                                  rule[3].cast<double>(), rule[4].cast<Offset>()};
  require(options.k > 0, "k must be positive");
  return options;
}

py::tuple bind_top_similarities(const simd::InstructionSet& isa, const py::tuple& rows,
                                const py::tuple& rule, const py::tuple& context) {
  const SimilarityOptions options = as_options(rule);
  return with_value_type(rows, [&]<class T>(T) {
    const CsrView<T> view = as_csr<T>(rows);
    return to_tuple(run_job(
        context, [&](Job& job) { return top_similarities(view, options, isa.loops<T>(), job); }));
  });
}

py::tuple bind_top_similarities_to(const simd::InstructionSet& isa, const py::tuple& queries,
                                   const py::array& selves, const py::tuple& columns,
                                   const py::array& squares, const py::tuple& rule,
                                   const py::tuple& context) {
  const SimilarityOptions options = as_options(rule);
  return with_value_type(columns, [&]<class T>(T) {
    const CsrView<T> query_view = as_csr<T>(queries), column_view = as_csr<T>(columns);
    const auto sums = elements<T>(squares);
    const auto own = elements<Index>(selves);
    require(query_view.columns == column_view.rows && std::ssize(own) == query_view.rows &&
                std::ssize(sums) == column_view.columns,
            "shapes disagree");
    return to_tuple(run_job(context, [&](Job& job) {
      return top_similarities_to(query_view, own.data(), column_view, sums.data(), options,
                                 isa.loops<T>(), job);
    }));
  });
}

}  // namespace

void register_similarity(py::module_& module) {
  module.def("top_similarities", &bind_top_similarities);
  module.def("top_similarities_to", &bind_top_similarities_to);
}

}  // namespace nearkin::bindings
