tessera_add_test(system_test system_test.cpp)
