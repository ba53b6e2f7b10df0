tessera_add_app(jacobi app.cpp plain.cpp problem.cpp tiled.cpp)
target_link_libraries(tessera_app_jacobi
  PUBLIC tessera_dense PRIVATE tessera_arrays tessera_io_mtx tessera_io_npy tessera_openmp)

if(TESSERA_HAVE_CUDA)
  tessera_add_module(jacobi_cuda gpu.cu)
  target_link_libraries(tessera_jacobi_cuda PRIVATE tessera_cuda_flags)
  add_dependencies(tessera_app_jacobi tessera_jacobi_cuda)
endif()
