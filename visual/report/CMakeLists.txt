add_library(tessera_report STATIC figure.cpp html.cpp svg.cpp timeline.cpp)
target_include_directories(tessera_report PUBLIC include)
target_link_libraries(tessera_report PUBLIC tessera_analysis PRIVATE fmt::fmt)
