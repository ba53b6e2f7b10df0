# A subcommand: the library tessera_command_NAME, whose sources define
# tessera::lab::Command tessera::lab::NAME_command(). See command/include/lab/command.hpp.
function(tessera_add_command name)
  add_library(tessera_command_${name} STATIC ${ARGN})
  target_link_libraries(tessera_command_${name} PUBLIC tessera_lab_command)
  set_property(GLOBAL APPEND PROPERTY TESSERA_COMMANDS ${name})
endfunction()

tessera_add_subdirectories()

# The list is generated, because a linker drops objects of an archive that nothing names.
get_property(commands GLOBAL PROPERTY TESSERA_COMMANDS)
add_library(tessera_lab STATIC ${CMAKE_CURRENT_BINARY_DIR}/commands.cpp)
target_link_libraries(tessera_lab PUBLIC tessera_lab_command)
target_compile_options(tessera_lab PRIVATE -O0)
foreach(command IN LISTS commands)
  string(APPEND declarations "Command ${command}_command();\n")
  string(APPEND calls "${command}_command(), ")
  target_link_libraries(tessera_lab PRIVATE tessera_command_${command})
endforeach()
file(CONFIGURE OUTPUT commands.cpp @ONLY CONTENT [[
#include <lab/command.hpp>
namespace tessera::lab {
@declarations@
std::vector<Command> commands() { return {@calls@}; }
}
]])
