tessera_add_command(tune tune.cpp)
target_link_libraries(tessera_command_tune PRIVATE tessera_suite tessera_analysis)
# For the kit's progress bar.
target_include_directories(tessera_command_tune PRIVATE ${PROJECT_SOURCE_DIR})
# It spends its time waiting for the runs, so it is compiled for a quick build.
target_compile_options(tessera_command_tune PRIVATE -O0)
