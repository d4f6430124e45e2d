#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "simd/loops.hpp"

namespace nearkin::simd {

struct InstructionSet {
  std::string name;
  const LoopTable* table;

  template <class T>
  const Loops<T>& loops() const {
    if constexpr (std::is_same_v<T, float>) {
      return table->float32;
    } else {
      return table->float64;
    }
  }
};

// Those that this CPU and its operating system can run, the widest last.
std::vector<InstructionSet> usable_instruction_sets();

}  // namespace nearkin::simd
