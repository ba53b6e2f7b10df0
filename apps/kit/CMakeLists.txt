add_library(tessera_kit STATIC
  gpu.cpp interrupts.cpp output.cpp pictures.cpp progress_bar.cpp runner.cpp settings.cpp)
target_include_directories(tessera_kit PUBLIC include)
target_link_libraries(tessera_kit PUBLIC tessera tessera_image fmt::fmt)
