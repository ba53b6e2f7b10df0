set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ranks/*.cpp)
tessera_add_part(tessera_core ${sources})
# Plug-ins are compiled against the headers that are found from the library's own place.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tessera)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_BINARY_DIR}/lib/tessera/include SYMBOLIC)
set_source_files_properties(plugin_compiler.cpp PROPERTIES COMPILE_DEFINITIONS
  "TESSERA_COMPILER=\"${CMAKE_CXX_COMPILER}\";TESSERA_TO_HEADERS=\"${to_headers}\"")
set_source_files_properties(plugin_loader.cpp PROPERTIES COMPILE_DEFINITIONS
  "TESSERA_MAJOR=${PROJECT_VERSION_MAJOR};TESSERA_MINOR=${PROJECT_VERSION_MINOR}")
# Its flattened function would take in the whole core, and the compiler would run out of memory.
set_source_files_properties(submission.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Joined with others, these make a task a fifth dearer.
if(NOT TESSERA_SANITIZE)
  set_source_files_properties(children.cpp cpu_worker.cpp execution.cpp routing.cpp waiting.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
# Joining a record's fields into vectors makes loads wait for the narrow stores before them.
target_compile_options(tessera_core PRIVATE -fno-tree-slp-vectorize)
target_include_directories(tessera_core PUBLIC .)
target_link_libraries(tessera_core PRIVATE tessera_data tessera_formats Boost::context)
if(TESSERA_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # ThreadSanitizer ignores fences. Ours order wake-ups, and publish no data.
  target_compile_options(tessera_core PRIVATE -Wno-tsan)
endif()
