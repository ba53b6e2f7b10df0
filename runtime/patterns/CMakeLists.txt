tessera_add_part(tessera_patterns loops.cpp
  stencil/cells.cpp stencil/pass.cpp stencil/problem.cpp stencil/stencil.cpp stencil/tiling.cpp
  stencil/workspace.cpp)
