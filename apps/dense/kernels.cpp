#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <dense/kernels.hpp>
#include <string>
#include <string_view>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera::dense {
namespace {

/// A CUDA worker is named after CUDA's number for its device, as in "cuda2".
int device_number(Worker worker) {
  return std::stoi(worker.name().substr(std::string_view(worker.kind().name).size()));
}

/// OpenBLAS maps a buffer for each call in progress, and if the system refuses, as it may under
/// `ulimit -v`, tries again for ever. So the same room is asked for here first.
void require_address_space(int workers) {
  // A buffer is 128 MiB, and malloc may take up to as much for a worker's arena before that.
  const std::size_t bytes = static_cast<std::size_t>(workers) << 28U;
  void* trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trial == MAP_FAILED) {
    throw Error(
        fmt::format("the system refused the {} of address space that OpenBLAS needs; "
                    "raise the limit (ulimit -v), or use fewer CPU workers",
                    format_bytes(static_cast<double>(bytes))));
  }
  munmap(trial, bytes);
}

}  // namespace

void warm_up(const Machine& machine, Index order, Index tile) {
  if (const int workers = machine.count(cpu); workers > 0) {
    cpu_blas();
    require_address_space(workers);
  }
  const Index last_tile = (order - 1) % tile + 1;
  for (const Worker worker : machine.workers) {
    if (worker.kind() != cuda) continue;
    cuda_blas().warm_up(device_number(worker), worker.info().streams, std::min(tile, order),
                        last_tile);
  }
}

}  // namespace tessera::dense
