#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/convert.hpp"
#include "simd/dispatch.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace nearkin;
  module.doc() = "nearkin's C++ kernels";

  pybind11::class_<simd::InstructionSet>(module, "InstructionSet")
      .def_readonly("name", &simd::InstructionSet::name);
  module.def("usable_instruction_sets", &simd::usable_instruction_sets);

  bindings::register_sparse(module);
  bindings::register_similarity(module);
  bindings::register_scoring(module);
  bindings::register_neighbours(module);
  bindings::register_trees(module);
  bindings::register_networks(module);
  bindings::register_statistics(module);
  bindings::register_margins(module);
  bindings::register_baskets(module);
}
