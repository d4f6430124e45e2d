#pragma once

#include <cstdint>

#include "core/job.hpp"
#include "trees/rule.hpp"
#include "trees/sorted_columns.hpp"

namespace nearkin::trees {

// `targets` and `weights` have a value for each row; some weight must be positive.
Nodes grow(const SortedColumns& sorted, const double* targets, const double* weights,
           const Rule& rule, std::uint64_t seed, const simd::LoopTable& loops, Job& job);

}  // namespace nearkin::trees
