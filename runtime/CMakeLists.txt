add_library(tessera_headers INTERFACE)
target_include_directories(tessera_headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

tessera_add_subdirectories()
