# Read by find_package(Tessera). Gives Tessera::tessera, and Tessera::cuda for targets with .cu files.
include(${CMAKE_CURRENT_LIST_DIR}/NvccCxx20.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TesseraTargets.cmake)
