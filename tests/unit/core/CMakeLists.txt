file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
tessera_add_test(core_test common.cpp ${sources})
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(core_test PRIVATE TESSERA_EMULATED)
endif()

add_test(NAME Misuse.OfTypesIsACompileErrorThatSaysWhatToDo
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/runtime/include
          ${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile.cpp)
# Compilers give the last two in either order.
set(by_value "takes data that it writes by value")
set(mismatch "the task's parameters do not match its arguments")
set(messages
  "keep the result of attach in a variable"
  "attach the data first"
  "attached as const can only be read"
  "(${by_value}.*${mismatch}|${mismatch}.*${by_value})")
list(JOIN messages ".*" messages)
set_tests_properties(Misuse.OfTypesIsACompileErrorThatSaysWhatToDo PROPERTIES
  PASS_REGULAR_EXPRESSION "${messages}"
  FAIL_REGULAR_EXPRESSION "no match")
