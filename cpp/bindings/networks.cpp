#include <algorithm>

#include "bindings/convert.hpp"
#include "networks/network.hpp"
#include "simd/dispatch.hpp"

namespace nearkin::bindings {
namespace {

using namespace networks;

// From a Network tuple: widths, activation, output, steepness, centre, scale, parameters.
template <class T>
Network<T> as_network(const simd::InstructionSet& isa, const py::tuple& n, Points<T> rows) {
  const auto centre = elements<T>(n[4]), scale = elements<T>(n[5]), parameters = elements<T>(n[6]);
  const Network<T> network{elements<Index>(n[0]),
                           static_cast<simd::Activation>(n[1].cast<int>()),
                           static_cast<simd::Output>(n[2].cast<int>()),
                           n[3].cast<T>(),
                           centre.data(),
                           scale.data(),
                           const_cast<T*>(parameters.data()),
                           isa.loops<T>().network};
  require(network.layers() > 0 && std::ranges::min(network.widths) > 0, "no such network");
  require(network.widths[0] == rows.columns && std::ssize(centre) == rows.columns &&
              std::ssize(scale) == rows.columns &&
              std::ssize(parameters) == network.size() + simd::kPadding,
          "shapes disagree");
  return network;
}

// From an Examples tuple: rows, targets, weights or None, order.
template <class T>
std::pair<Network<T>, Examples<T>> as_lesson(const simd::InstructionSet& isa, const py::tuple& n,
                                             const py::tuple& e) {
  const Points<T> rows = as_points<T>(e[0]);
  const Network<T> network = as_network<T>(isa, n, rows);
  const auto targets = elements<T>(e[1]);
  const auto weights = e[2].is_none() ? std::span<const T>() : elements<T>(e[2]);
  const auto order = elements<Offset>(e[3]);
  require(std::ssize(targets) == Offset{rows.count} * network.targets() &&
              (weights.empty() || std::ssize(weights) == rows.count),
          "shapes disagree");
  require(!order.empty() &&
              std::ranges::all_of(order, [&](Offset row) { return 0 <= row && row < rows.count; }),
          "the order names no rows");
  return {network, {rows, targets.data(), weights.empty() ? nullptr : weights.data(), order}};
}

py::array bind_outputs(const simd::InstructionSet& isa, const py::tuple& n, const py::array& rows,
                       const py::tuple& context) {
  return with_type_of(rows, [&]<class T>(T) -> py::array {
    const Points<T> points = as_points<T>(rows);
    const Network<T> network = as_network<T>(isa, n, points);
    auto results = new_matrix<T>(points.count, network.widths.back());
    run_job(context,
            [&, out = results.mutable_data()](Job& job) { outputs(network, points, out, job); });
    return results;
  });
}

double bind_mean_loss(const simd::InstructionSet& isa, const py::tuple& n, const py::tuple& e,
                      const py::tuple& context) {
  return with_type_of(e[0], [&]<class T>(T) {
    const auto lesson = as_lesson<T>(isa, n, e);
    return run_job(context, [&](Job& job) { return mean_loss(lesson.first, lesson.second, job); });
  });
}

py::tuple bind_train_epoch(const simd::InstructionSet& isa, const py::tuple& n, const py::tuple& e,
                           const py::tuple& o, const py::tuple& context) {
  return with_type_of(e[0], [&]<class T>(T) -> py::tuple {
    const auto lesson = as_lesson<T>(isa, n, e);
    const Offset size = std::ssize(elements<T>(n[6]));
    require(std::ssize(elements<T>(o[9])) == 2 * size && o[7].cast<Offset>() > 0 &&
                py::array(n[6]).writeable(),
            "no such optimiser");
    T* const moments = static_cast<T*>(py::array(o[9]).mutable_data());
    const Optimiser<T> optimiser{{o[0].cast<bool>(), o[1].cast<bool>(), o[2].cast<T>(),
                                  o[3].cast<T>(), o[4].cast<T>(), o[5].cast<T>(), o[6].cast<T>()},
                                 o[7].cast<Offset>(),
                                 o[8].cast<Offset>(),
                                 moments,
                                 moments + size};
    const EpochLoss means = run_job(context, [&](Job& job) {
      return train_epoch(lesson.first, lesson.second, optimiser, job);
    });
    return py::make_tuple(means.loss, means.penalty);
  });
}

}  // namespace

void register_networks(py::module_& module) {
  module.def("network_outputs", &bind_outputs);
  module.def("mean_loss", &bind_mean_loss);
  module.def("train_epoch", &bind_train_epoch);
}

}  // namespace nearkin::bindings
