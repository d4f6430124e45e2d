#include <algorithm>
#include <vector>

#include "bindings/convert.hpp"
#include "scoring/neighbour_sums.hpp"
#include "scoring/ranker.hpp"
#include "simd/dispatch.hpp"

namespace nearkin::bindings {
namespace {

// Row numbers, where -1 means none.
std::span<const Index> as_rows(const py::handle& array, Index count) {
  const auto rows = elements<Index>(array);
  require(std::ranges::all_of(rows, [=](Index row) { return -1 <= row && row < count; }),
          "no such row");
  return rows;
}

template <class T>
RankingQuery<T> as_query(const Ranker<T>& ranker, const py::tuple& weights, const py::tuple& seen,
                         const py::handle& fallback, const py::handle& allowed, Index n) {
  RankingQuery<T> query{as_csr<T>(weights), as_csr<T>(seen), elements<Index>(fallback), nullptr, n};
  require(query.weights.columns == ranker.sources() && query.seen.columns == ranker.items() &&
              query.weights.rows == query.seen.rows,
          "shapes disagree");
  require(n > 0, "n must be positive");
  if (!allowed.is_none()) {
    const auto mask = elements<bool>(allowed);
    require(std::ssize(mask) == ranker.items(), "shapes disagree");
    query.allowed = mask.data();
  }
  return query;
}

template <class T>
py::tuple bind_rank(const Ranker<T>& ranker, const py::tuple& weights, const py::tuple& seen,
                    const py::handle& fallback, const py::handle& allowed, Index n,
                    const py::handle& users, const py::tuple& context) {
  const RankingQuery<T> query = as_query(ranker, weights, seen, fallback, allowed, n);
  const auto rows = as_rows(users, query.seen.rows);
  const std::vector<py::ssize_t> shape{std::ssize(rows), n};
  py::array_t<Index> items(shape);
  py::array_t<T> scores(shape);
  run_job(context, [&, item_data = items.mutable_data(), score_data = scores.mutable_data()](
                       Job& job) { ranker.rank(query, rows, item_data, score_data, job); });
  return py::make_tuple(items, scores);
}

template <class T>
py::tuple bind_rank_one(const Ranker<T>& ranker, const py::tuple& weights, const py::tuple& seen,
                        const py::handle& fallback, const py::handle& allowed, Index n,
                        Index user) {
  const RankingQuery<T> query = as_query(ranker, weights, seen, fallback, allowed, n);
  require(-1 <= user && user < query.seen.rows, "no such row");
  py::array_t<Index> items(n);
  py::array_t<T> scores(n);
  Index* item_data = items.mutable_data();
  T* score_data = scores.mutable_data();
  Index found;
  {
    const py::gil_scoped_release release;
    found = ranker.rank_one(query, user, item_data, score_data);
  }
  if (found == n) return py::make_tuple(items, scores);
  const py::slice front(0, found, 1);
  return py::make_tuple(items[front], scores[front]);
}

template <class T>
void register_ranker(py::module_& module, const char* name) {
  py::class_<Ranker<T>>(module, name).def("rank", &bind_rank<T>).def("rank_one", &bind_rank_one<T>);
}

py::object bind_ranker(const simd::InstructionSet& isa, const py::tuple& sources,
                       const py::tuple& context) {
  return with_value_type(sources, [&]<class T>(T) {
    const CsrView<T> view = as_csr<T>(sources);
    return py::cast(run_job(
        context, [&](Job& job) { return std::make_unique<Ranker<T>>(view, isa.loops<T>(), job); }));
  });
}

py::tuple bind_neighbour_sums(const py::tuple& similarity, const py::tuple& ratings,
                              const py::handle& offsets, const py::handle& targets,
                              const py::handle& others, Offset limit, const py::tuple& context) {
  return with_value_type(similarity, [&]<class T>(T) -> py::tuple {
    const CsrView<T> similarity_view = as_csr<T>(similarity), rating_view = as_csr<T>(ratings);
    const auto column_offsets = elements<double>(offsets);
    const auto target_rows = as_rows(targets, similarity_view.rows);
    const auto other_rows = as_rows(others, rating_view.rows);
    require(std::ssize(column_offsets) >= similarity_view.columns &&
                target_rows.size() == other_rows.size(),
            "shapes disagree");
    require(limit > 0, "the limit must be positive");
    const NeighbourQuery<T> query{similarity_view, rating_view,       column_offsets.data(),
                                  target_rows,     other_rows.data(), limit};
    Buffer<double> weighted(std::ssize(target_rows)), weights(std::ssize(target_rows));
    run_job(context,
            [&](Job& job) { neighbour_sums(query, weighted.data(), weights.data(), job); });
    return py::make_tuple(to_array(std::move(weighted)), to_array(std::move(weights)));
  });
}

}  // namespace

void register_scoring(py::module_& module) {
  register_ranker<float>(module, "Ranker32");
  register_ranker<double>(module, "Ranker64");
  module.def("ranker", &bind_ranker);
  module.def("neighbour_sums", &bind_neighbour_sums);
}

}  // namespace nearkin::bindings
