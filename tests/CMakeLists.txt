find_package(GTest REQUIRED)
include(GoogleTest)

# A GoogleTest program, each of whose cases is a test for CTest.
function(tessera_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tessera GTest::gmock GTest::gtest_main)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # No test is timed, so they are compiled for a quick build.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)
endfunction()

tessera_add_subdirectories()
