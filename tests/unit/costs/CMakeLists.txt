tessera_add_test(costs_test costs_test.cpp)
target_include_directories(costs_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/core)
