add_library(bench_harness STATIC harness.cpp measures.cpp numbers.cpp shapes.cpp)
target_link_libraries(bench_harness PUBLIC Threads::Threads)

tessera_add_test(bench_harness_test harness_test.cpp)
target_link_libraries(bench_harness_test PRIVATE bench_harness)
