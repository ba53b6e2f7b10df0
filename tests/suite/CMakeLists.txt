if(NOT TESSERA_APPS)
  return()
endif()

# What is asked of every app, whichever there are.
add_library(tessera_test_suite STATIC runs.cpp)
target_link_libraries(tessera_test_suite
  PUBLIC tessera_arguments tessera_suite tessera_test_support GTest::gtest)
target_compile_options(tessera_test_suite PRIVATE -O0)

tessera_add_app_test(suite_test suite_test.cpp LIBRARIES tessera_test_suite)
if(TESSERA_HAVE_CUDA)
  tessera_add_app_test(gpu_suite_test gpu_suite_test.cpp LIBRARIES tessera_test_suite)
endif()
