find_package(nlohmann_json 3.11 REQUIRED)

add_library(tessera_io_json STATIC json.cpp)
target_include_directories(tessera_io_json PUBLIC include)
target_link_libraries(tessera_io_json PUBLIC tessera_io_text PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(tessera_io_json PRIVATE -O2)
