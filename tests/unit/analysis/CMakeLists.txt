tessera_add_app_test(analysis_test advice_test.cpp page_test.cpp queries_test.cpp
  LIBRARIES tessera_report)
if(TARGET analysis_test)
  target_include_directories(analysis_test PRIVATE ../trace ${PROJECT_SOURCE_DIR}/runtime/formats)
endif()
