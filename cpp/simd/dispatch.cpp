#include "simd/dispatch.hpp"

namespace nearkin::simd {

std::vector<InstructionSet> usable_instruction_sets() {
  std::vector<InstructionSet> usable = {{"baseline", &baseline_loops}};
#if defined(__x86_64__)
  // These lists match the compiler flags in CMakeLists.txt.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("popcnt");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (avx2) usable.push_back({"avx2", &avx2_loops});
  // "avx512" is the best that the CPU has; the table without VNNI stays reachable for tests.
  const bool vnni = __builtin_cpu_supports("avx512vnni");
  if (avx2 && avx512) usable.push_back({vnni ? "avx512-no-vnni" : "avx512", &avx512_loops});
  if (avx2 && avx512 && vnni) usable.push_back({"avx512", &vnni_loops});
#endif
  return usable;
}

}  // namespace nearkin::simd
