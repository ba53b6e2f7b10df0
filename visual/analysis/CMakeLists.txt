add_library(tessera_analysis STATIC
  advice.cpp analysis.cpp critical_path.cpp energy.cpp explain.cpp lost_time.cpp plots.cpp ranks.cpp
  task_index.cpp text.cpp time_set.cpp words.cpp worker_times.cpp)
target_include_directories(tessera_analysis PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tessera_analysis
  PUBLIC tessera tessera_plot
  PRIVATE fmt::fmt Threads::Threads)
