option(TESSERA_PEERS "Build the benchmark for the other runtimes that are found" OFF)

function(add_contender name source)
  tessera_add_benchmark(bench-${name} ${source})
  target_link_libraries(bench-${name} PRIVATE bench_harness ${ARGN})
  add_dependencies(benchmarks bench-${name})
endfunction()

add_contender(tessera tessera.cpp tessera)
if(NOT TESSERA_PEERS)
  return()
endif()

pkg_search_module(STARPU QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
if(STARPU_FOUND)
  add_contender(starpu starpu.cpp PkgConfig::STARPU)
endif()

find_package(Taskflow 4 QUIET CONFIG)
if(Taskflow_FOUND)
  add_contender(taskflow taskflow.cpp Taskflow::Taskflow)
  add_contender(taskflow-pool taskflow.cpp Taskflow::Taskflow)
  target_compile_definitions(bench-taskflow-pool PRIVATE TF_ENABLE_TASK_POOL)
  get_target_property(headers Taskflow::Taskflow INTERFACE_INCLUDE_DIRECTORIES)
  set_property(GLOBAL PROPERTY BENCH_TASKFLOW_HEADERS ${headers})
endif()

find_package(TBB 2021 QUIET CONFIG COMPONENTS tbb tbbmalloc tbbmalloc_proxy)
if(TBB_FOUND)
  add_contender(tbb tbb.cpp TBB::tbb TBB::tbbmalloc TBB::tbbmalloc_proxy)
  # No symbol of its allocator is named here, but oneTBB is faster with it in malloc's place.
  target_link_options(bench-tbb PRIVATE LINKER:--no-as-needed)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_contender(gomp openmp.cpp -fopenmp)
  target_compile_options(bench-gomp PRIVATE -fopenmp)
  target_compile_definitions(bench-gomp PRIVATE BENCH_OPENMP="GCC OpenMP")
endif()

# LLVM's runtime is at its best under its own compiler, which makes this one object.
find_program(BENCH_CLANG clang++)
if(BENCH_CLANG)
  execute_process(COMMAND ${BENCH_CLANG} -print-resource-dir
                  OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_library(BENCH_LIBOMP omp HINTS ${resources}/../..)
endif()
if(BENCH_LIBOMP)
  add_custom_command(OUTPUT llvm_openmp.o
    COMMAND ${BENCH_CLANG} -std=c++20 ${bench_flags} -fPIE -fopenmp "-DBENCH_OPENMP=\"LLVM OpenMP\""
            -I${PROJECT_SOURCE_DIR}/tests -MD -MF llvm_openmp.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/openmp.cpp -o llvm_openmp.o
    DEPENDS openmp.cpp DEPFILE llvm_openmp.d VERBATIM)
  add_contender(libomp llvm_openmp.o ${BENCH_LIBOMP})
endif()

foreach(peer starpu gomp libomp taskflow tbb)
  if(NOT TARGET bench-${peer})
    message(STATUS "Benchmark: ${peer} was not found, and is left out")
  endif()
endforeach()
