# What the apps on arrays of numbers share.
add_library(tessera_arrays STATIC picture.cpp)
target_include_directories(tessera_arrays PUBLIC include)
target_link_libraries(tessera_arrays PUBLIC tessera_kit PRIVATE tessera_plot)
