#include <algorithm>
#include <dense/kernels.hpp>
#include <string>
#include <string_view>

namespace tessera::dense {
namespace {

/// A CUDA worker is named after CUDA's number for its device, as in "cuda2".
int device_number(Worker worker) {
  return std::stoi(worker.name().substr(std::string_view(worker.kind().name).size()));
}

}  // namespace

void warm_up(const Machine& machine, Index order, Index tile) {
  if (machine.count(cpu) > 0) cpu_blas();
  const Index last_tile = (order - 1) % tile + 1;
  for (const Worker worker : machine.workers) {
    if (worker.kind() != cuda) continue;
    cuda_blas().warm_up(device_number(worker), worker.info().streams, std::min(tile, order),
                        last_tile);
  }
}

}  // namespace tessera::dense
