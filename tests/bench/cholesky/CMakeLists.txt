if(NOT TESSERA_APPS)
  return()
endif()

tessera_add_benchmark(bench-cholesky main.cpp)
target_link_libraries(bench-cholesky PRIVATE tessera_app_cholesky)
# Headers only: both sides use the copy of OpenBLAS that the app's module loads.
target_include_directories(bench-cholesky SYSTEM PRIVATE
  $<TARGET_PROPERTY:PkgConfig::OPENBLAS,INTERFACE_INCLUDE_DIRECTORIES>)
if(TARGET benchmarks)
  add_dependencies(benchmarks bench-cholesky)
endif()
