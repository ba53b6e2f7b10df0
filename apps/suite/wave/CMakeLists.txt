tessera_add_stencil_app(wave problem.cpp variants.cpp)
