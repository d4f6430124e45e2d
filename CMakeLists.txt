cmake_minimum_required(VERSION 3.20...4.0)
project(nearkin LANGUAGES CXX)

option(NEARKIN_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could inline one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

include_directories(cpp)
add_compile_options(-Wall -Wextra -fno-math-errno $<$<BOOL:${NEARKIN_WERROR}>:-Werror>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER sources EXCLUDE REGEX "/cpp/simd/loops\\.cpp$")
pybind11_add_module(_core ${sources})
target_link_libraries(_core PRIVATE Threads::Threads)

# Compiles the inner loops once more, with the compiler flags that follow the name.
function(add_instruction_set name)
  add_library(loops_${name} OBJECT cpp/simd/loops.cpp)
  target_compile_definitions(loops_${name} PRIVATE NEARKIN_LOOPS=${name}_loops)
  target_compile_options(loops_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(_core PRIVATE loops_${name})
endfunction()

add_instruction_set(baseline)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" NEARKIN_X86)
if(NEARKIN_X86)
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_instruction_set(avx2 ${avx2})
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(vnni ${avx512} -mavx512vnni)
endif()

install(TARGETS _core DESTINATION nearkin/_kernels)
