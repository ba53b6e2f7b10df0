# A benchmark program, put in bench/ of the build folder. A folder below this one that has a
# CMakeLists.txt is built with no change here.
function(tessera_add_benchmark name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE fmt::fmt)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endfunction()

# Every contender gets the same flags, whatever the build type.
set(bench_flags -O3 -DNDEBUG)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${bench_flags}>")
include_directories(${PROJECT_SOURCE_DIR}/tests)

# The driver and the contenders.
add_custom_target(benchmarks)

tessera_add_subdirectories()
