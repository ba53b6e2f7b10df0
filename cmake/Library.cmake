# libtessera: the parts, and the one source that names the bundled policies and drivers.
add_library(tessera SHARED)
add_library(Tessera::tessera ALIAS tessera)
get_property(parts GLOBAL PROPERTY TESSERA_PARTS)
target_link_libraries(tessera PUBLIC tessera_headers PRIVATE ${parts} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(tessera PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(tessera PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
