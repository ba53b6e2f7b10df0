if(NOT TESSERA_APPS)
  return()
endif()

tessera_add_benchmark(bench-dense main.cpp)
target_link_libraries(bench-dense PRIVATE tessera_app_cholesky tessera_app_matmul)
# Headers only: both sides use the copy of OpenBLAS that the app's module loads.
target_include_directories(bench-dense SYSTEM PRIVATE
  $<TARGET_PROPERTY:PkgConfig::OPENBLAS,INTERFACE_INCLUDE_DIRECTORIES>)
if(TARGET benchmarks)
  add_dependencies(benchmarks bench-dense)
endif()

tessera_add_benchmark(bench-bandwidth bandwidth.cpp)
target_link_libraries(bench-bandwidth PRIVATE tessera_dense tessera_openmp)
