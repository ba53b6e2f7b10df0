tessera_add_part(tessera_patterns loops.cpp)
