tessera_add_part(tessera_base atomic_file.cpp child.cpp clock.cpp machine.cpp memory_limit.cpp system.cpp
  user_cache.cpp)
set_source_files_properties(system.cpp PROPERTIES
  COMPILE_DEFINITIONS "TESSERA_VERSION=\"${PROJECT_VERSION}\"")
