if(TARGET tessera_analysis)
  tessera_add_benchmark(open_trace open_trace.cpp)
  target_link_libraries(open_trace PRIVATE tessera_analysis)
endif()
