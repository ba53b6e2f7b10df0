// The module life_cuda: launches the threads of gpu_thread.hpp.
#include <cuda_runtime.h>

#include <life/gpu_thread.hpp>
#include <string>
#include <tessera/error.hpp>

namespace tessera::apps::life::gpu {
namespace {

constexpr unsigned all_lanes = ~0U;

struct Shuffle {
  __host__ __device__ Beside operator()(int /*row*/, [[maybe_unused]] Word cells) const {
#ifdef __CUDA_ARCH__
    return {__shfl_up_sync(all_lanes, static_cast<std::uint32_t>(cells >> 32U), 1),
            __shfl_down_sync(all_lanes, static_cast<std::uint32_t>(cells), 1)};
#else
    return {};
#endif
  }
};

/// Raises `maximum` to the largest `value` in the warp, with one atomic operation.
__device__ void raise(int& maximum, int value) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  if (threadIdx.x == 0 && value > 0) atomicMax(&maximum, value);
}

template <class Rule>
__global__ void __launch_bounds__(lanes* warps)
    step_kernel(const Rule rule, const Step step, const GridView<const Word> before,
                const GridView<Word> after, Report* report) {
  // Two sets in turn, so that one barrier a generation is enough.
  __shared__ Edges edges[2];
  Thread thread(step, before, {blockIdx.x, blockIdx.y}, threadIdx.y, threadIdx.x);
  if (__syncthreads_or(thread.has_life())) {
    for (int generation = 0; generation < step.generations; ++generation) {
      thread.publish(edges[generation % 2]);
      __syncthreads();
      thread.fetch(edges[generation % 2]);
      thread.advance(rule, Shuffle{});
    }
  }
  const Report found = thread.store(step, before, after);
  raise(report->from_left, found.from_left);
  raise(report->from_right, found.from_right);
  raise(report->from_top, found.from_top);
  raise(report->from_bottom, found.from_bottom);
  raise(report->alive, found.alive);
}

__global__ void stitch_kernel(const Patch patch, const GridView<const Word> source,
                              const GridView<Word> window) {
  const Index x = patch.first_word() + blockIdx.x * blockDim.x + threadIdx.x;
  const Index y = patch.target.top + blockIdx.y * blockDim.y + threadIdx.y;
  if (x < patch.end_word() && y < patch.target.bottom) window(x, y) |= patch.word(source, x, y);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw DeviceError(std::string("a CUDA kernel of life failed: ") + cudaGetErrorString(status));
  }
}

void launch_clear(cudaStream_t stream, void* memory, std::size_t bytes) {
  check(cudaMemsetAsync(memory, 0, bytes, stream));
}

void launch_step(cudaStream_t stream, const Step& step, GridView<const Word> before,
                 GridView<Word> after, Report* report) {
  launch_clear(stream, report, sizeof *report);
  const Point blocks = count_blocks(step, after);
  const auto launch = [&](const auto& rule) {
    step_kernel<<<dim3(blocks.x, blocks.y), dim3(lanes, warps), 0, stream>>>(rule, step, before,
                                                                             after, report);
  };
  if (step.rule == LifeRule{}) {
    launch(Conway{});
  } else {
    launch(AnyRule<Word>(step.rule, 0, ~Word{0}));
  }
  check(cudaGetLastError());
}

void launch_stitch(cudaStream_t stream, const Patch& patch, GridView<const Word> source,
                   GridView<Word> window) {
  const dim3 blocks(ceil_divide(patch.end_word() - patch.first_word(), lanes),
                    ceil_divide(patch.target.height(), warps));
  stitch_kernel<<<blocks, dim3(lanes, warps), 0, stream>>>(patch, source, window);
  check(cudaGetLastError());
}

}  // namespace
}  // namespace tessera::apps::life::gpu

const tessera::apps::life::GpuKernels* tessera::apps::life::tessera_life_gpu_kernels() {
  static constexpr GpuKernels kernels{gpu::launch_step, gpu::launch_clear, gpu::launch_stitch};
  return &kernels;
}
