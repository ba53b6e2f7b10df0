#include <kit/gpu.hpp>
#include <tessera/cuda.hpp>
#include <tessera/runtime.hpp>

namespace tessera::kit {

bool start_gpu(Runtime& runtime) {
  if (runtime.machine().count(cuda) == 0) return false;
  runtime.submit(Kernel{"start", cuda([](CudaContext& /*context*/, int* /*value*/) {})},
                 write(runtime.value<int>()));
  return true;
}

}  // namespace tessera::kit
