find_package(hwy 1.0 REQUIRED)

tessera_add_app(life
  app.cpp cpu_step.cpp cpu_strip.cpp opencl_step.cpp output.cpp problem.cpp seq.cpp tiled.cpp tiles.cpp)
target_link_libraries(tessera_app_life PUBLIC tessera_io_rle PRIVATE hwy::hwy)

if(TESSERA_HAVE_CUDA)
  tessera_add_module(life_cuda gpu_step.cu)
  target_include_directories(tessera_life_cuda PRIVATE
    $<TARGET_PROPERTY:tessera_io_rle,INTERFACE_INCLUDE_DIRECTORIES> ..)
  target_link_libraries(tessera_life_cuda PRIVATE tessera_cuda_flags)
  add_dependencies(tessera_app_life tessera_life_cuda)
endif()
