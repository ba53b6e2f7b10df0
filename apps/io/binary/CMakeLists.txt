add_library(tessera_io_binary STATIC binary_file.cpp)
target_include_directories(tessera_io_binary PUBLIC include)
target_link_libraries(tessera_io_binary PUBLIC tessera fmt::fmt PRIVATE tessera_io_text)
