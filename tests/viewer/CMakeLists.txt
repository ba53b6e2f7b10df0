if(NOT TARGET tessera_panels)
  return()
endif()

tessera_add_app_test(viewer_test drawing_test.cpp window_test.cpp
  LIBRARIES tessera_panels PkgConfig::viewer_sdl)
pkg_check_modules(viewer_sdl REQUIRED IMPORTED_TARGET sdl2)
# Traces with known answers are made with the runtime's own writer.
target_include_directories(viewer_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/formats)

add_executable(view_trace view_trace.cpp)
target_link_libraries(view_trace PRIVATE tessera_panels)
set_target_properties(view_trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
