set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tessera_add_part(tessera_core ${sources})
# Joining a record's fields into vectors makes loads wait for the narrow stores before them.
target_compile_options(tessera_core PRIVATE -fno-tree-slp-vectorize)
target_include_directories(tessera_core PUBLIC .)
target_link_libraries(tessera_core PRIVATE tessera_data tessera_formats Boost::context)
if(TESSERA_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # ThreadSanitizer ignores fences. Ours order wake-ups, and publish no data.
  target_compile_options(tessera_core PRIVATE -Wno-tsan)
endif()
