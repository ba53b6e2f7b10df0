tessera_add_test(stencil_test stencil_test.cpp)
# Optimised as a user's build would be, so that the vectorised loops are what is tested.
target_compile_options(stencil_test PRIVATE -O1 -ffp-contract=off)

tessera_add_app_test(stencil_apps_test apps_test.cpp LIBRARIES tessera_io_npy)
