tessera_add_part(tessera_base clock.cpp machine.cpp)
