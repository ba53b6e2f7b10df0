// The module adi_cuda: a warp is the team of bands.hpp, and each of its threads a lane.
#include <cuda_runtime.h>

#include <tessera/cuda.hpp>

#include "bands.hpp"

namespace tessera::apps::adi {
namespace {

struct Warp {
  struct Lanes {
    __device__ double& operator[](int /*lane*/) { return own; }
    double own;
  };

  __device__ void each(const auto& work) const { work(static_cast<int>(threadIdx.x)); }
  __device__ double* spare(int line) const {
    // The extra column puts a column's cells into different banks.
    __shared__ double square[side][side + 1];
    return square[line];
  }
  __device__ void transpose_to(double* to) const {
    __syncwarp();
    for (int line = 0; line < side; ++line)
      to[line * side + threadIdx.x] = spare(threadIdx.x)[line];
    __syncwarp();
  }
  /// A prefetch never faults, wherever it points.
  __device__ void expect(const double* line) const {
    asm("prefetch.global.L2 [%0];" : : "l"(line + threadIdx.x));
  }
};

/// Calls `work(warp, x, y)` for each of `width` x `height` pairs.
template <class Work>
__global__ void __launch_bounds__(side, 1) warps_kernel(Index width, Work work) {
  Warp warp;
  work(warp, blockIdx.x % width, blockIdx.x / width);
}

void launch(void* stream, Index width, Index height, const auto& work) {
  warps_kernel<<<width * height, side, 0, static_cast<cudaStream_t>(stream)>>>(width, work);
}

void launch_begin(void* stream, const Scheme& scheme, GridView<const double> u,
                  GridView<double> work, GridView<double> edges) {
  launch(stream, edges.width() / side, work.height(),
         [=] __device__(Warp & warp, Index square, Index band) {
           begin(warp, scheme, band_of(scheme, work, edges, band), u, band * side, square);
         });
}

void launch_connect(void* stream, const Scheme& scheme, std::span<const Band> bands,
                    GridView<double> edges) {
  launch(stream, edges.width() / side, 1, [=] __device__(Warp & warp, Index square, Index) {
    connect(warp, scheme, bands, edges, square);
  });
}

void launch_advance(void* stream, const Scheme& scheme, GridView<double> work,
                    GridView<double> edges, bool last) {
  launch(stream, 1, work.height(), [=] __device__(Warp & warp, Index, Index band) {
    advance(warp, scheme, band_of(scheme, work, edges, band), last);
  });
}

void launch_finish(void* stream, const Scheme& scheme, GridView<double> work,
                   GridView<double> edges, GridView<double> u) {
  launch(stream, edges.width() / side, work.height(),
         [=] __device__(Warp & warp, Index square, Index band) {
           finish(warp, band_of(scheme, work, edges, band), u, band * side, square);
         });
}

}  // namespace
}  // namespace tessera::apps::adi

const tessera::apps::adi::GpuKernels* tessera::apps::adi::tessera_adi_gpu_kernels() {
  static constexpr GpuKernels kernels{launch_begin, launch_connect, launch_advance, launch_finish};
  return &kernels;
}
