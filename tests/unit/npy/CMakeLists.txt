if(TESSERA_APPS)
  tessera_add_test(npy_test npy_test.cpp)
  target_link_libraries(npy_test PRIVATE tessera_io_npy)
endif()
