# Options, compiler settings, and the functions that every part of the project uses.
include(GNUInstallDirs)

option(TESSERA_APPS "Build the tessera command and its apps" ${PROJECT_IS_TOP_LEVEL})
option(TESSERA_TESTS "Build the tests" OFF)
option(TESSERA_CUDA "Use CUDA if it is found" ON)
option(TESSERA_VIEWER "Build the viewer if Dear ImGui and SDL are found" ON)
option(TESSERA_WERROR "Treat warnings as errors" OFF)
set(TESSERA_SANITIZE "" CACHE STRING "Sanitizers to build with: thread, or address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  else()
    # The build type is the parent's to choose, but Tessera's own files are still optimised.
    add_compile_options(-O3)
    add_compile_definitions(NDEBUG)
  endif()
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic>")
# Clang warns of each loop that it was allowed to vectorise and did not, and of libstdc++ 12's own
# stable_sort.
add_compile_options(
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed;-Wno-deprecated-declarations>")
if(TESSERA_WERROR)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()
if(TESSERA_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${TESSERA_SANITIZE};-fno-sanitize-recover=all;-g1;-O1>")
  add_link_options(-fsanitize=${TESSERA_SANITIZE})
endif()
# A unity build compiles several sources as one file. GCC then takes them for headers, in which it
# warns of a member whose type is in an anonymous namespace.
add_compile_options(
  "$<$<AND:$<BOOL:$<TARGET_PROPERTY:UNITY_BUILD>>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:-Wno-subobject-linkage>")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
if(TESSERA_SANITIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

# A part of libtessera. It sees the public headers, and only the others that it asks for.
function(tessera_add_part name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE tessera_headers fmt::fmt)
  target_compile_options(${name} PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
  # Joining its files saves reading the same headers again and again. With tests they stay apart, so
  # that an edit compiles little and tools know each file. The sanitizers' builds find any clash.
  if(NOT TESSERA_TESTS OR TESSERA_SANITIZE)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  endif()
  set_property(GLOBAL APPEND PROPERTY TESSERA_PARTS ${name})
endfunction()

# A module, lib/tessera/libtessera_NAME.so, which tessera::module_symbol opens on need.
function(tessera_add_module name)
  add_library(tessera_${name} MODULE ${ARGN})
  target_link_libraries(tessera_${name} PRIVATE tessera)
  set_target_properties(tessera_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tessera
    INSTALL_RPATH "$ORIGIN/.."
    INSTALL_RPATH_USE_LINK_PATH ON)
  set_property(GLOBAL APPEND PROPERTY TESSERA_MODULES tessera_${name})
  install(TARGETS tessera_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tessera)
endfunction()

# Adds every folder below this one that has a CMakeLists.txt.
function(tessera_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# A line of the summary that ends configuring: what is on, and what is off and why.
function(tessera_summary what state)
  set_property(GLOBAL APPEND_STRING PROPERTY TESSERA_SUMMARY "\n     ${what} ${state}")
endfunction()

foreach(part IN ITEMS Apps Tests)
  string(TOUPPER TESSERA_${part} switch)
  if(${switch})
    tessera_summary(${part} on)
  else()
    tessera_summary(${part} "off: ${switch} is OFF")
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
