if(NOT TESSERA_APPS)
  return()
endif()

add_executable(fuzz_trace fuzz_trace.cpp inputs.cpp)
# Its inputs are made with the runtime's own writer.
target_include_directories(fuzz_trace PRIVATE ${PROJECT_SOURCE_DIR}/runtime/formats)
target_link_libraries(fuzz_trace PRIVATE tessera_analysis tessera_export tessera_report)
target_compile_options(fuzz_trace PRIVATE -O0)
set_target_properties(fuzz_trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test(NAME Fuzz.NoTraceBreaksTheReaderTheAnalysesOrTheExports
  COMMAND fuzz_trace ${CMAKE_CURRENT_BINARY_DIR}/input.trace 1 3000)
set_tests_properties(Fuzz.NoTraceBreaksTheReaderTheAnalysesOrTheExports PROPERTIES TIMEOUT 120)
