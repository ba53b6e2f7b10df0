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

add_executable(fuzz_graph fuzz_graph.cpp)
target_link_libraries(fuzz_graph PRIVATE tessera_lab_graphs)
add_dependencies(fuzz_graph tessera_graph_readers)
target_compile_definitions(fuzz_graph PRIVATE SAMPLES="${PROJECT_SOURCE_DIR}/apps/lab/graphs/samples/")
target_compile_options(fuzz_graph PRIVATE -O0)
set_target_properties(fuzz_graph PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test(NAME Fuzz.NoGraphBreaksTheReadersOrTheSimulator
  COMMAND fuzz_graph ${CMAKE_CURRENT_BINARY_DIR}/input.graph 1 3000)
set_tests_properties(Fuzz.NoGraphBreaksTheReadersOrTheSimulator PROPERTIES TIMEOUT 120)

add_executable(fuzz_apps fuzz_apps.cpp)
target_link_libraries(fuzz_apps PRIVATE tessera_arguments tessera_suite)
add_dependencies(fuzz_apps tessera_cli)
target_compile_definitions(fuzz_apps PRIVATE SUITE="${PROJECT_SOURCE_DIR}/apps/suite")
target_compile_options(fuzz_apps PRIVATE -O0)
set_target_properties(fuzz_apps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test(NAME Fuzz.NoFileBreaksAnApp COMMAND fuzz_apps ${CMAKE_CURRENT_BINARY_DIR}/input.apps 1 200)
set_tests_properties(Fuzz.NoFileBreaksAnApp PROPERTIES TIMEOUT 120)
