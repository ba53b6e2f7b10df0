tessera_add_command(check cases.cpp command.cpp course.cpp course_policies.cpp course_programs.cpp
  machines.cpp real_run.cpp shrink.cpp watch.cpp)
target_link_libraries(tessera_command_check PRIVATE tessera_analysis tessera_lab_graphs)
# The time goes in the library and in the policy, so these are compiled for a quick build.
target_compile_options(tessera_command_check PRIVATE -O0)
