find_package(OpenMP REQUIRED COMPONENTS CXX)

# For an app with an `omp` variant. Linking it turns on OpenMP's pragmas.
add_library(tessera_openmp STATIC team.cpp)
target_include_directories(tessera_openmp PUBLIC include)
target_link_libraries(tessera_openmp PUBLIC tessera_kit OpenMP::OpenMP_CXX)
