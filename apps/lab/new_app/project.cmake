cmake_minimum_required(VERSION 3.25)
project({name} LANGUAGES CXX)
option(WITH_CUDA "Compile with nvcc, so that the program can use a GPU" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# The hint is the Tessera that wrote this file. -DCMAKE_PREFIX_PATH=PREFIX chooses another.
find_package(Tessera {version} REQUIRED HINTS "{package}")

# The first keeps the bits the same on every processor. The others change no result, and let loops
# with a square root or a branch be vectorised.
set(flags -ffp-contract=off -fno-math-errno -fno-trapping-math)
set(library Tessera::tessera)
if(WITH_CUDA)
  enable_language(CUDA)
  set_source_files_properties(main.cpp PROPERTIES LANGUAGE CUDA)
  list(TRANSFORM flags PREPEND -Xcompiler=)
  set(library Tessera::cuda)
endif()

add_executable(program main.cpp)
set_target_properties(program PROPERTIES OUTPUT_NAME {name})
target_compile_options(program PRIVATE ${{flags}})
target_link_libraries(program PRIVATE ${{library}})
