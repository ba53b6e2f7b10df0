# What the apps on arrays of numbers share.
add_library(tessera_field STATIC picture.cpp)
target_include_directories(tessera_field PUBLIC include)
target_link_libraries(tessera_field PUBLIC tessera_kit PRIVATE tessera_plot)
