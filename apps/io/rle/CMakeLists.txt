add_library(tessera_io_rle STATIC cells.cpp life_rule.cpp read_rle.cpp write_rle.cpp)
target_include_directories(tessera_io_rle PUBLIC include)
target_link_libraries(tessera_io_rle PUBLIC tessera_io_text)
