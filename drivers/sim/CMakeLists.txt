tessera_add_part(tessera_sim
  dag.cpp graph_checks.cpp platform.cpp timings.cpp memories.cpp policy.cpp
  simulator.cpp submitters.cpp devices.cpp answers.cpp
  trace_output.cpp recorded.cpp violation.cpp spread.cpp sites.cpp network.cpp power.cpp)
target_link_libraries(tessera_sim PRIVATE tessera_core tessera_data tessera_formats)
