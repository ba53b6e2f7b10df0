pkg_check_modules(cgraph REQUIRED IMPORTED_TARGET libcgraph)
find_package(pugixml REQUIRED)

add_library(tessera_lab_graphs STATIC
  generators.cpp json_graph.cpp load.cpp reading.cpp stg.cpp wfformat.cpp)
target_include_directories(tessera_lab_graphs PUBLIC include)
target_link_libraries(tessera_lab_graphs PUBLIC tessera PRIVATE tessera_io_json tessera_kit)
target_compile_options(tessera_lab_graphs PRIVATE -O1 -ffp-contract=off)

# A module, so that only those who read these two formats wait for their libraries to load.
tessera_add_module(graph_readers dax.cpp dot.cpp dot_limits.cpp)
target_link_libraries(tessera_graph_readers PRIVATE
  tessera_lab_graphs tessera_io_text PkgConfig::cgraph pugixml::pugixml)
target_compile_options(tessera_graph_readers PRIVATE -O1)

install(DIRECTORY samples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/tessera/graphs)
