tessera_add_app_test(plugins_test check_test.cpp plugin_test.cpp)
if(TARGET plugins_test)
  add_library(faulty_policy MODULE faulty.cpp)
  target_link_libraries(faulty_policy PRIVATE tessera)
  target_compile_options(faulty_policy PRIVATE -O0)
  set_target_properties(faulty_policy PROPERTIES
    PREFIX "" OUTPUT_NAME faulty LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(plugins_test faulty_policy)
endif()
