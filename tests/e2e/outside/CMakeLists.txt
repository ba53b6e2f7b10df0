cmake_minimum_required(VERSION 3.25)
project(Outside LANGUAGES CXX)
find_package(Tessera 1.0 REQUIRED)

add_executable(sum sum.cpp)
target_link_libraries(sum PRIVATE Tessera::tessera)

if(WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 75)
  enable_language(CUDA)
  add_executable(answer answer.cu)
  target_link_libraries(answer PRIVATE Tessera::cuda)
endif()
