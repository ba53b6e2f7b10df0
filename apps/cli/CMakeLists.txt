find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# Tests use it too, to run command lines in their own process.
add_library(tessera_arguments STATIC arguments.cpp help.cpp view_options.cpp)
target_include_directories(tessera_arguments INTERFACE .)
target_link_libraries(tessera_arguments
  PUBLIC tessera_kit tessera_lab_command tessera_export tessera_view PRIVATE CLI11::CLI11)

# The command, but for its lists of apps and of subcommands.
add_library(tessera_main OBJECT main.cpp show_json.cpp show_text.cpp traces.cpp)
target_include_directories(tessera_main PUBLIC ../suite)
target_link_libraries(tessera_main PUBLIC tessera_arguments
  tessera_lab_platforms tessera_analysis tessera_report PRIVATE nlohmann_json::nlohmann_json)
# Nothing here is worth the time that optimising these two libraries takes.
target_compile_options(tessera_arguments PRIVATE -O0)
target_compile_options(tessera_main PRIVATE -O0)

add_executable(tessera_first_run first_run.cpp)
target_link_libraries(tessera_first_run PRIVATE tessera_main tessera_app_life)
set_target_properties(tessera_first_run PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)

add_executable(tessera_cli)
target_link_libraries(tessera_cli PRIVATE tessera_main tessera_suite tessera_lab)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tessera_cli PROPERTIES
  OUTPUT_NAME tessera
  INSTALL_RPATH "$ORIGIN/${to_libraries}")
install(TARGETS tessera_cli)

configure_file(tessera.1.in tessera.1 @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tessera.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash RENAME tessera
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
