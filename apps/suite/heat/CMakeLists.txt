tessera_add_stencil_app(heat variants.cpp)
