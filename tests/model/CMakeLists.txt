find_program(TESSERA_SPIN spin)
mark_as_advanced(TESSERA_SPIN)
if(NOT TESSERA_SPIN)
  tessera_summary("Model checks" "off: spin was not found")
  return()
endif()

function(check_model model)
  add_test(NAME Model.${model} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh
           ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml ${ARGN})
endfunction()

check_model(link L1 L2)
check_model(mailbox S1 LEAVING_HUNGRY)
check_model(sleep S1 S3 S4 S5)
