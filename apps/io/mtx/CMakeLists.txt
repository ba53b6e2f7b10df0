add_library(tessera_io_mtx STATIC order.cpp reader.cpp writer.cpp)
target_include_directories(tessera_io_mtx PUBLIC include)
target_link_libraries(tessera_io_mtx PUBLIC tessera_io_text)
