add_library(tessera_export STATIC arrows.cpp lanes.cpp text.cpp perfetto.cpp paje.cpp tables.cpp)
target_include_directories(tessera_export PUBLIC include)
target_link_libraries(tessera_export PUBLIC tessera PRIVATE tessera_plot)
