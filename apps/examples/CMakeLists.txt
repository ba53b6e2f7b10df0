# Each NAME.cpp or NAME.cu is the target example_NAME and the program examples/NAME, and NAME.out is
# what it prints. Without the tests, they are built only when asked for.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(TESSERA_HAVE_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS *.cu)
endif()

add_custom_target(examples)
foreach(source IN LISTS sources cuda_sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  add_dependencies(examples example_${name})
  if(source IN_LIST cuda_sources)
    target_link_libraries(example_${name} PRIVATE Tessera::cuda)
    add_dependencies(example_${name} tessera_cuda)
  else()
    target_link_libraries(example_${name} PRIVATE Tessera::tessera)
    # None is timed, so they are compiled for a quick build.
    target_compile_options(example_${name} PRIVATE -O0)
  endif()
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples
    EXCLUDE_FROM_ALL $<NOT:$<BOOL:${TESSERA_TESTS}>>)
endforeach()
