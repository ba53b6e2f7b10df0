# The tree code beside REBOUND's, if its source is given. It is built with OpenMP and
# AVX2, once with monopoles, as it comes, and once with quadrupoles.
set(TESSERA_REBOUND "" CACHE PATH "REBOUND 5's unpacked source, for a benchmark")
if(NOT TESSERA_REBOUND OR NOT TESSERA_APPS)
  return()
endif()

enable_language(C ASM)
find_package(OpenMP REQUIRED COMPONENTS C)
file(GLOB sources ${TESSERA_REBOUND}/src/*.c ${TESSERA_REBOUND}/src/*.s)
list(FILTER sources EXCLUDE REGEX "/(glad|tree)\\.c$")
add_library(rebound_flags INTERFACE)
target_include_directories(rebound_flags SYSTEM INTERFACE ${TESSERA_REBOUND}/src)
target_compile_definitions(rebound_flags INTERFACE OPENMP _GNU_SOURCE)
target_compile_options(rebound_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-w;-O3;-march=x86-64-v3;-fno-math-errno>")
target_link_libraries(rebound_flags INTERFACE OpenMP::OpenMP_C m)
target_link_options(rebound_flags INTERFACE LINKER:-z,noexecstack)
add_library(rebound OBJECT ${sources})
target_link_libraries(rebound PRIVATE rebound_flags)

# Only tree.c looks inside a cell.
foreach(order IN ITEMS monopole quadrupole)
  tessera_add_benchmark(rebound-${order} rebound.cpp ${TESSERA_REBOUND}/src/tree.c)
  target_link_libraries(rebound-${order} PRIVATE tessera_app_nbody rebound rebound_flags)
endforeach()
target_compile_definitions(rebound-quadrupole PRIVATE $<$<COMPILE_LANGUAGE:C>:QUADRUPOLE>)
