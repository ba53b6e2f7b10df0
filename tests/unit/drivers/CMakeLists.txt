tessera_add_test(drivers_test cpu_test.cpp cuda_plans_test.cpp device_test.cpp)
target_include_directories(drivers_test PRIVATE ${PROJECT_SOURCE_DIR}/drivers/cpu)
target_link_libraries(drivers_test PRIVATE tessera_cuda_plans)
if(TESSERA_HAVE_CUDA)
  add_dependencies(drivers_test tessera_cuda)
  set_source_files_properties(device_test.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_HAVE_CUDA)
endif()

if(TARGET tessera_opencl)
  add_dependencies(drivers_test tessera_opencl)
  set_property(SOURCE device_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS TESSERA_HAVE_OPENCL)

  tessera_add_test(opencl_test opencl_test.cpp)
  target_link_libraries(opencl_test PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
  target_compile_definitions(opencl_test PRIVATE
    CL_TARGET_OPENCL_VERSION=120 "TESSERA_EXAMPLE=\"$<TARGET_FILE:example_opencl>\"")
  add_dependencies(opencl_test tessera_opencl example_opencl)
endif()
