#include "mover.hpp"
#include "moves.hpp"

namespace tessera::drivers {
namespace {

// A launch costs more the larger its argument is. The small batch holds a 3-D halo.
constexpr std::size_t small_batch = 27;
constexpr std::size_t large_batch = 256;

template <std::size_t capacity>
__global__ void __launch_bounds__(move_threads)
    move_kernel(const __grid_constant__ MoveBatch<capacity> batch) {
  run_moves(batch, blockIdx.x, threadIdx.x);
}

template <std::size_t capacity>
void launch(cudaStream_t stream, std::span<const Copy> copies, std::span<const std::byte> pattern) {
  MoveBatch<capacity> batch(copies, pattern);
  void* argument = &batch;
  check(cudaLaunchKernel(move_kernel<capacity>, batch.blocks, move_threads, &argument, 0, stream),
        "queue a copy");
}

}  // namespace

void load_mover() {
  cudaFuncAttributes unused{};
  check(cudaFuncGetAttributes(&unused, move_kernel<small_batch>), "load Tessera's kernels");
  check(cudaFuncGetAttributes(&unused, move_kernel<large_batch>), "load Tessera's kernels");
}

void queue_moves(cudaStream_t stream, std::span<const Copy> copies,
                 std::span<const std::byte> pattern) {
  while (copies.size() > small_batch) {
    const std::size_t count = std::min(copies.size(), large_batch);
    launch<large_batch>(stream, copies.first(count), pattern);
    copies = copies.subspan(count);
  }
  if (!copies.empty()) launch<small_batch>(stream, copies, pattern);
}

}  // namespace tessera::drivers
