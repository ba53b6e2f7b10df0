tessera_add_command(calibrate calibrate.cpp)
target_compile_options(tessera_command_calibrate PRIVATE -O0)
