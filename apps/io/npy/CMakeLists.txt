add_library(tessera_io_npy STATIC header.cpp reader.cpp writer.cpp finite.cpp)
target_include_directories(tessera_io_npy PUBLIC include)
target_link_libraries(tessera_io_npy PUBLIC tessera_io_text)
