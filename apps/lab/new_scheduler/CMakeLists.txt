tessera_add_command(new_scheduler new_scheduler.cpp)
target_compile_options(tessera_command_new_scheduler PRIVATE -O0)

# The starter is an ordinary plug-in, whose text goes into the command.
set(starter_file ${PROJECT_SOURCE_DIR}/apps/examples/plug-ins/starter.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${starter_file})
file(READ ${starter_file} starter)
file(CONFIGURE OUTPUT starter.inc @ONLY CONTENT "R\"source(@starter@)source\"\n")
target_include_directories(tessera_command_new_scheduler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
