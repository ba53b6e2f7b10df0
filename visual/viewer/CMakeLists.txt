# What the command links: <viewer/view.hpp>, which opens the module.
add_library(tessera_view INTERFACE)
target_include_directories(tessera_view INTERFACE include)
target_link_libraries(tessera_view INTERFACE tessera)
