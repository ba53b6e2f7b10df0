tessera_add_app_test(command_test command_test.cpp interrupt_test.cpp pictures_test.cpp
  export_test.cpp)
if(TARGET command_test)
  # Traces with known answers are made with the runtime's own writer.
  target_include_directories(command_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/formats)
endif()

tessera_add_app_test(mpirun_test mpirun_test.cpp checkpoint_test.cpp)

add_test(NAME Scripts.InstallOnlyWhatIsMissing COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts_test.sh)

if(TESSERA_APPS)
  add_test(NAME Scripts.TheFirstRunPlaysLife COMMAND tessera_first_run run life --devices none --check)
  add_test(NAME Shell.CompletionAndTheManualPageKnowTheCommands
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/shell_test.sh $<TARGET_FILE:tessera_cli> ${PROJECT_SOURCE_DIR})
endif()

# A sanitized library does not link into a plain program.
if(NOT TESSERA_SANITIZE)
  if(TESSERA_HAVE_CUDA)
    set(nvcc ${CMAKE_CUDA_COMPILER})
  endif()
  add_test(NAME Install.AMovedTreeServesOutsidePrograms
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
  set_tests_properties(Install.AMovedTreeServesOutsidePrograms PROPERTIES
    TIMEOUT 300
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CUDACXX=${nvcc};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
