tessera_add_command(new_app new_app.cpp)
target_compile_options(tessera_command_new_app PRIVATE -O0)

# The starters are the porting guides' examples, whose text goes into the command.
foreach(file IN ITEMS ../../examples/stencil_port.cpp ../../examples/nbody_port.cpp project.cmake)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  cmake_path(GET file STEM name)
  file(CONFIGURE OUTPUT ${name}.inc @ONLY CONTENT "R\"source(@text@)source\"\n")
endforeach()
target_include_directories(tessera_command_new_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
