// The ways to multiply. A task makes a whole tile of C, from a band of A and one of B.
#include <algorithm>
#include <dense/kernels.hpp>
#include <kit/gpu.hpp>
#include <kit/workers.hpp>
#include <tessera/ranks.hpp>
#include <tessera/vectorised.hpp>

#include "sgemm.hpp"

namespace tessera::apps::sgemm {
namespace {

/// The rows that the plain kernel takes at once on a core. Their sums stay in registers, and their
/// band of A in cache.
constexpr int strip = 64;

const GpuKernels& gpu() {
  static const GpuKernels& kernels = *kit::module_function<decltype(tessera_sgemm_gpu_kernels)>(
      "sgemm_cuda", "tessera_sgemm_gpu_kernels")();
  return kernels;
}

/// Sets the entries of c in rows `top` up to `bottom`.
void multiply_rows(In a, In b, Out c, Index top, Index bottom) {
  vectorised([=] {
    Index row = top;
    const auto strips = [&]<int count>(std::integral_constant<int, count>) {
      for (; row + count <= bottom; row += count) {
        for (Index col = 0; col < c.cols(); ++col) multiply<count>(a, b, c, row, col);
      }
    };
    strips(std::integral_constant<int, strip>{});
    strips(std::integral_constant<int, 8>{});
    strips(std::integral_constant<int, 1>{});
  });
}

struct Plan {
  kit::Sweeps where;
  Index3 tile;
};

Plan make_plan(const State& state, Runtime& runtime) {
  // Large enough for a GPU's peak, and small enough that copies overlap the arithmetic.
  constexpr Index gpu_side = 2048;
  const Index3 size = state.size();
  const Index3 for_gpu{std::min(size.x, gpu_side), std::min(size.y, gpu_side)};
  const Index elements = (for_gpu.x + for_gpu.y) * size.z + for_gpu.x * for_gpu.y;
  const bool tiled = state.tile.x != 0;
  const kit::Sweeps where =
      kit::place_sweeps(runtime, tiled, static_cast<double>(elements) * sizeof(float));
  const Index3 tile = tiled             ? state.tile
                      : where.gpu_alone ? for_gpu
                                        : dense::product_tile_for_cores(size);
  return {where, {std::min(tile.x, size.x), std::min(tile.y, size.y), size.z}};
}

template <class T>
Attached<tessera::Matrix<T>> lend(Runtime& runtime, int rank, MatrixView<T> all, Index tile_rows,
                                  Index tile_cols, std::string_view name) {
  auto attached =
      attach_matrix_on(runtime, on_rank(rank),
                       std::span(all.data(), static_cast<std::size_t>(all.ld() * all.cols())),
                       {all.rows(), all.cols(), tile_rows, tile_cols, all.ld()});
  attached.set_name(name);
  return attached;
}

/// Every rank has both factors and makes a run of C's tiles, so only those travel, to rank 0.
void multiply_tiles(State& state, kit::Run& run, bool with_blas) {
  Runtime& runtime = run.runtime();
  const Plan plan = make_plan(state, runtime);
  const Index3 tile = plan.tile;
  std::vector<Attached<tessera::Matrix<const float>>> a;
  std::vector<Attached<tessera::Matrix<const float>>> b;
  for (int rank = 0; rank < runtime.ranks(); ++rank) {
    a.push_back(lend(runtime, rank, state.a->view(), tile.x, tile.z, "A"));
    b.push_back(lend(runtime, rank, state.b->view(), tile.y, tile.z, "B"));
  }
  const auto c = lend(runtime, 0, state.c.view(), tile.x, tile.y, "C");
  run.place("C", {0, 0, c.cols(), c.rows()}, 1);
  run.changes_in_place();

  const Index tiles = c.tile_rows() * c.tile_cols();
  const Kernel product{with_blas ? "sgemm" : "multiply",
                       cpu([&run, tiles, with_blas](In a, In b, Out c, Index number) {
                         run.progress(static_cast<double>(number), static_cast<double>(tiles));
                         if (with_blas) return dense::cpu_blas().sgemm(a, b, c);
                         multiply_rows(a, b, c, 0, c.rows());
                       }),
                       cuda([with_blas](CudaContext& context, In a, In b, Out c, Index /*number*/) {
                         if (with_blas) return dense::cuda_blas().sgemm(context, a, b, c);
                         gpu().multiply(context.stream(), a, b, c);
                       })};
  for (Index number = 0; number < tiles; ++number) {
    const Index i = number % c.tile_rows();
    const Index j = number / c.tile_rows();
    const auto rank = static_cast<int>(number * runtime.ranks() / tiles);
    kit::submit_on(plan.where.only, runtime, product, read(a[rank].tile(i, 0)),
                   read(b[rank].tile(j, 0)), overwrite(c.tile(i, j)), number, on_rank(rank));
  }
  runtime.wait();
}

/// OpenBLAS maps a buffer at each caller's first product, and meets its pages one by one.
void rehearse_on_core(Index3 tile) {
  constexpr Index longest_side = 384;
  const Index side = std::min(std::max(tile.x, tile.y), longest_side);
  const Matrix factor(side, std::min(tile.z, longest_side));
  Matrix product(side, side);
  dense::cpu_blas().sgemm(factor.view(), factor.view(), product.view());
}

/// cuBLAS makes a handle for each stream, and CUDA loads a kernel at its first launch. cuBLAS picks
/// kernels by the sizes, so each shape of tile is tried. The values do not matter.
void rehearse_on_gpu(CudaContext& context, Index3 tile, Index3 last, std::span<float> memory) {
  float* const c = memory.data();
  const float* const factors = c + tile.x * tile.y;
  gpu().multiply(context.stream(), {factors, 1, 1, 1}, {factors, 1, 1, 1}, {c, 1, 1, 1});
  gpu().wait(context.stream());
  context.for_each_stream([&](const CudaContext& lane) {
    for (Index rows = tile.x; rows > 0; rows = rows == last.x ? 0 : last.x) {
      for (Index cols = tile.y; cols > 0; cols = cols == last.y ? 0 : last.y) {
        dense::cuda_blas().sgemm(lane, {factors, rows, tile.z, rows}, {factors, cols, tile.z, cols},
                                 {c, rows, cols, rows});
      }
    }
    gpu().wait(lane.stream());
  });
}

}  // namespace

void run_seq(State& state, kit::Run& run) {
  const Index rows = state.c.rows;
  for (Index top = 0; top < rows; top += strip) {
    run.progress(static_cast<double>(top), static_cast<double>(rows));
    multiply_rows(state.a->view(), state.b->view(), state.c.view(), top,
                  std::min(top + strip, rows));
  }
}

void run_omp(State& state, kit::Run& /*run*/) {
  const In b = state.b->view();
  const Out c = state.c.view();
#pragma omp parallel for collapse(2) schedule(static)
  for (Index top = 0; top < c.rows(); top += strip) {
    for (Index left = 0; left < c.cols(); left += strip) {
      const Index cols = std::min<Index>(strip, c.cols() - left);
      multiply_rows(state.a->view(), {&b(left, 0), cols, b.cols(), b.ld()},
                    {&c(0, left), c.rows(), cols, c.ld()}, top, std::min(top + strip, c.rows()));
    }
  }
}

void run_base(State& state, kit::Run& run) { multiply_tiles(state, run, false); }
void run_tuned(State& state, kit::Run& run) { multiply_tiles(state, run, true); }

void warm_up(const State& state, Runtime& runtime) {
  dense::warm_up_cores(runtime.machine());
  const Plan plan = make_plan(state, runtime);
  if (!plan.where.gpu_alone && runtime.ranks() == 1) {
    for (const Worker worker : runtime.machine().workers) {
      if (worker.kind() == cpu) runtime.submit("warm up", rehearse_on_core, plan.tile, on(worker));
    }
    runtime.wait();
  }
  if (!plan.where.has_gpu || !kit::start_gpu(runtime)) return;
  const Index3 tile = plan.tile;
  const Index3 last{(state.c.rows - 1) % tile.x + 1, (state.c.cols - 1) % tile.y + 1};
  for (int rank = 0; rank < runtime.ranks(); ++rank) {
    runtime.submit(Kernel{"warm up", cuda(rehearse_on_gpu)}, tile, last,
                   scratch<float>(tile.x * tile.y + std::max(tile.x, tile.y) * tile.z),
                   on_rank(rank));
  }
}

}  // namespace tessera::apps::sgemm
