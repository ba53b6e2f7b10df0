find_package(PNG REQUIRED)

add_library(tessera_image STATIC image.cpp)
target_include_directories(tessera_image PUBLIC include)
target_link_libraries(tessera_image PRIVATE tessera_headers PNG::PNG fmt::fmt)
