#include <tessera/stencil.hpp>

#include "formula.hpp"

namespace tessera::apps::ocean {

extern "C" const CudaStencil* ocean() { return &stencil_on_cuda<Relax, Field<double, 1>>(); }

}  // namespace tessera::apps::ocean
