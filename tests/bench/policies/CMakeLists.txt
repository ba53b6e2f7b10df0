if(NOT TESSERA_APPS)
  return()
endif()

tessera_add_benchmark(bench-plans plans.cpp)
target_link_libraries(bench-plans PRIVATE tessera_lab_graphs)
tessera_add_benchmark(bench-auto auto.cpp)
target_link_libraries(bench-auto PRIVATE tessera_suite)
# They time the library's code, so their own is compiled for a quick build.
target_compile_options(bench-plans PRIVATE -O0)
target_compile_options(bench-auto PRIVATE -O0)
add_dependencies(benchmarks bench-plans bench-auto)
