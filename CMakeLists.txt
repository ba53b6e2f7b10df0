cmake_minimum_required(VERSION 3.25.1...4.0)
project(Tessera VERSION 1.0.0 LANGUAGES CXX
        DESCRIPTION "A task runtime for tiled programs on CPU cores and GPUs")

include(cmake/Settings.cmake)

add_subdirectory(runtime)
add_subdirectory(schedulers)
add_subdirectory(drivers)
include(cmake/Library.cmake)
include(cmake/Install.cmake)

if(TESSERA_APPS)
  add_subdirectory(visual)
  add_subdirectory(apps)
  # The command opens modules at run time, so the linker does not know that it needs them.
  get_property(modules GLOBAL PROPERTY TESSERA_MODULES)
  add_dependencies(tessera_cli tessera ${modules})
elseif(TESSERA_TESTS)
  add_subdirectory(apps/examples)
  # The live window's threads are tested under the sanitizers, and need no window for that.
  add_subdirectory(visual/plot)
  add_subdirectory(visual/live)
endif()
if(TESSERA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packages.cmake)
endif()

get_property(summary GLOBAL PROPERTY TESSERA_SUMMARY)
message(STATUS "Tessera ${PROJECT_VERSION} ${CMAKE_BUILD_TYPE}${summary}")
