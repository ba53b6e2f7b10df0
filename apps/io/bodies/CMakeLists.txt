add_library(tessera_io_bodies STATIC reader.cpp rows.cpp writer.cpp)
target_include_directories(tessera_io_bodies PUBLIC include)
target_link_libraries(tessera_io_bodies PUBLIC tessera_io_npy)
