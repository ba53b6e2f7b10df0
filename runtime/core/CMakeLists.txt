set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

tessera_add_part(tessera_core
  access_check.cpp checks.cpp children.cpp cost_model.cpp cpu_worker.cpp device_worker.cpp dispatcher.cpp
  engine.cpp execution.cpp failures.cpp fiber.cpp holds.cpp idle.cpp ledger.cpp lifetimes.cpp
  private_copies.cpp recording.cpp registry.cpp replay.cpp routing.cpp runtime.cpp scout.cpp
  settings.cpp solo.cpp submission.cpp tasks.cpp policy_faults.cpp policy_start.cpp task_log.cpp trace_at_exit.cpp tracer.cpp waiting.cpp)
target_sources(tessera_core PRIVATE calibration.cpp costs_file.cpp regression.cpp user_cache.cpp)
# Joining a record's fields into vectors makes loads wait for the narrow stores before them.
target_compile_options(tessera_core PRIVATE -fno-tree-slp-vectorize)
target_include_directories(tessera_core PUBLIC .)
target_link_libraries(tessera_core PRIVATE tessera_data tessera_formats Boost::context)
if(TESSERA_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # ThreadSanitizer ignores fences. Ours order wake-ups, and publish no data.
  target_compile_options(tessera_core PRIVATE -Wno-tsan)
endif()
