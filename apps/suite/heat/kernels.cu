#include <tessera/stencil.hpp>

#include "formula.hpp"

namespace tessera::apps::heat {

extern "C" const CudaStencil* heat_2d() { return &stencil_on_cuda<Step<2>, Field<double, 1>>(); }
extern "C" const CudaStencil* heat_3d() { return &stencil_on_cuda<Step<3>, Field<double, 1>>(); }

}  // namespace tessera::apps::heat
