find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(tessera_cli arguments.cpp main.cpp show_json.cpp show_text.cpp traces.cpp)
target_link_libraries(tessera_cli PRIVATE
  tessera_suite tessera_lab tessera_lab_platforms tessera_analysis tessera_export tessera_report tessera_view
  CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is worth the time that optimising these two libraries takes.
target_compile_options(tessera_cli PRIVATE -O0)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tessera_cli PROPERTIES
  OUTPUT_NAME tessera
  INSTALL_RPATH "$ORIGIN/${to_libraries}")
install(TARGETS tessera_cli)
