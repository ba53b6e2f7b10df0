tessera_add_app_test(kit_test kit_test.cpp collatz.cpp LIBRARIES tessera_kit tessera_io_text)
