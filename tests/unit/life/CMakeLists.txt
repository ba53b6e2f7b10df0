if(TESSERA_APPS)
  find_package(hwy 1.0 REQUIRED)
endif()
tessera_add_app_test(life_test command_test.cpp kernel_test.cpp rle_test.cpp tiled_test.cpp
  LIBRARIES tessera_app_life hwy::hwy)
