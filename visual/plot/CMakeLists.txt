add_library(tessera_plot STATIC palette.cpp plot.cpp)
target_include_directories(tessera_plot PUBLIC include)
target_link_libraries(tessera_plot PRIVATE fmt::fmt)
