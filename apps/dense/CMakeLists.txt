# What the dense apps share. The vendors' libraries are linked only into modules.
add_library(tessera_dense STATIC
  blas.cpp host_matrix.cpp kernels.cpp npy.cpp picture.cpp spread.cpp)
target_include_directories(tessera_dense PUBLIC include)
target_link_libraries(tessera_dense
  PUBLIC tessera tessera_io_npy tessera_kit PRIVATE fmt::fmt Threads::Threads)

pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas lapacke)
tessera_add_module(openblas openblas.cpp)
target_include_directories(tessera_openblas PRIVATE include)
target_link_libraries(tessera_openblas PRIVATE PkgConfig::OPENBLAS)
add_dependencies(tessera_dense tessera_openblas)

if(TESSERA_HAVE_CUDA)
  tessera_add_module(cublas cublas.cpp narrow_solve.cu)
  target_include_directories(tessera_cublas PRIVATE include)
  target_link_libraries(tessera_cublas PRIVATE
    CUDA::cublas CUDA::cusolver CUDA::cudart_static tessera_cuda_flags fmt::fmt)
  add_dependencies(tessera_dense tessera_cublas)
endif()
