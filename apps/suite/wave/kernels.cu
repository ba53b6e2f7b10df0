#include <tessera/stencil.hpp>

#include "formula.hpp"

namespace tessera::apps::wave {

extern "C" const CudaStencil* wave() {
  return &stencil_on_cuda<Step, Field<float, 2>, Coefficients<float>>();
}

}  // namespace tessera::apps::wave
