tessera_add_benchmark(bench child.cpp main.cpp measures.cpp session.cpp table.cpp)
target_link_libraries(bench PRIVATE bench_harness)
add_dependencies(benchmarks bench)
# The driver is not timed, so it is compiled for a quick build.
target_compile_options(bench PRIVATE -O0)

# Only the measure of compile time looks at these paths, and it is skipped where they are gone.
get_property(taskflow_headers GLOBAL PROPERTY BENCH_TASKFLOW_HEADERS)
target_compile_definitions(bench PRIVATE
  BENCH_COMPILER="${CMAKE_CXX_COMPILER}"
  BENCH_EXAMPLES="${PROJECT_SOURCE_DIR}/tests/bench/first_example"
  BENCH_TESSERA_HEADERS="${PROJECT_SOURCE_DIR}/runtime/include"
  BENCH_TASKFLOW_HEADERS="${taskflow_headers}")

# This fails on a wrong result or a crash. A missed target is no failure, so it is not a timed test.
add_test(NAME Bench.ShapesGiveTheSequentialResult
         COMMAND bench --contenders tessera --cpus 2 --tasks 2000 --rounds 1
                 --measures shapes,further,trace,policies)
set_tests_properties(Bench.ShapesGiveTheSequentialResult PROPERTIES
  TIMEOUT 120 ENVIRONMENT "TESSERA_DEVICES=none;XDG_CACHE_HOME=/dev/null")
