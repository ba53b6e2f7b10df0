tessera_add_test(sim_test engine_test.cpp)
