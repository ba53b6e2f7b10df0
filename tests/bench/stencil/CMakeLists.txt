if(NOT TESSERA_APPS)
  return()
endif()
tessera_add_benchmark(stencil_ports ports.cpp)
target_link_libraries(stencil_ports PRIVATE tessera_grids tessera_openmp)
target_compile_options(stencil_ports PRIVATE -ffp-contract=off)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT TESSERA_SANITIZE)
  add_test(NAME Stencil.FormulasAreInlinedAndVectorised
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/vectorised_test.sh $<TARGET_FILE:stencil_ports>)
endif()
