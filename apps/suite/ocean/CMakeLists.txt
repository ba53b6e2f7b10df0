tessera_add_stencil_app(ocean variants.cpp)
