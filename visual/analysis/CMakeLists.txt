find_package(Boost CONFIG REQUIRED)

add_library(tessera_analysis STATIC
  analysis.cpp critical_path.cpp time_set.cpp worker_times.cpp text.cpp)
target_include_directories(tessera_analysis PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tessera_analysis
  PUBLIC tessera tessera_plot
  PRIVATE Boost::headers fmt::fmt-header-only Threads::Threads)
