# Policies see the public headers alone, as a user's would.
tessera_add_part(tessera_schedulers heft.cpp static.cpp ws.cpp)
target_include_directories(tessera_schedulers PUBLIC .)
