tessera_add_app(adi app.cpp plain.cpp tiled.cpp)
target_link_libraries(tessera_app_adi PRIVATE tessera_arrays tessera_io_npy tessera_openmp)

if(TESSERA_HAVE_CUDA)
  tessera_add_module(adi_cuda gpu.cu)
  target_link_libraries(tessera_adi_cuda PRIVATE tessera_cuda_flags)
  add_dependencies(tessera_app_adi tessera_adi_cuda)
endif()
