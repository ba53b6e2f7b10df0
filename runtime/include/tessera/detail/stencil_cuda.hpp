// The stencil helper's CUDA kernels. Only nvcc sees this file.
#pragma once

#include <tessera/cuda.hpp>
#include <tessera/detail/stencil_kernel.hpp>

namespace tessera::detail {

constexpr int stencil_block_threads = 256;
// A thread computes this many cells along the last axis before it stores any. Their loads are then
// in flight together, and the neighbours that they share are loaded once.
constexpr int stencil_thread_cells = 4;

inline unsigned blocks_for(Index count, Index a_block) {
  return static_cast<unsigned>((count + a_block - 1) / a_block);
}

/// Adds the block's changes to `*total`. Every thread calls it.
__device__ inline void gather_change(double change, Norm norm, double* total) {
  // The bits of numbers that are not negative are ordered as the numbers are, with NaN last.
  const auto combine = [norm](double a, double b) {
    if (norm != Norm::largest) return a + b;
    return __double_as_longlong(a) > __double_as_longlong(b) ? a : b;
  };
  __shared__ double of_warp[stencil_block_threads / 32];
  const unsigned thread = threadIdx.x + threadIdx.y * blockDim.x;
  for (int by = 16; by > 0; by /= 2) change = combine(change, __shfl_down_sync(~0U, change, by));
  if (thread % 32 == 0) of_warp[thread / 32] = change;
  __syncthreads();
  if (thread != 0) return;
  for (int warp = 1; warp < stencil_block_threads / 32; ++warp) {
    change = combine(change, of_warp[warp]);
  }
  if (norm != Norm::largest) {
    atomicAdd(total, change);
  } else {
    atomicMax(reinterpret_cast<long long*>(total), __double_as_longlong(change));
  }
}

/// What a sweep does beyond the formula: red-black order and the residual.
struct Relaxation {
  int colour;
  Norm norm;
  double* change;

  template <class T>
  __device__ void apply(T& now, const T& before, Index coordinate_sum, double& gathered) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (colour >= 0 && (coordinate_sum & 1) != colour) now = before;
      const double size = fabs(static_cast<double>(now - before));
      if (norm == Norm::largest) {
        if (size > gathered || size != size) gathered = size;
      } else {
        gathered += norm == Norm::rms ? size * size : size;
      }
    }
  }
};

template <class Kernel, class Formula, class Results, class Indices>
struct CudaSweep;

template <class Kernel, class Formula, class... Results, std::size_t... out>
struct CudaSweep<Kernel, Formula, std::tuple<Results...>, std::index_sequence<out...>> {
  struct Job {
    Formula formula;
    typename Kernel::Arrays arrays;
    Cells before[sizeof...(Results)];  ///< The newest level of each field.
    Box box;
    unsigned blocks_x;
    unsigned blocks_y;
    Relaxation relaxation;
  };

  /// `count` cells from `first` on, along `axis`.
  template <int axis, int count, bool relaxed>
  __device__ static void update(const Job& job, Index3 first, double& change) {
    std::tuple<Results...> values[count];
    const auto cell = [&](int i) {
      return Index3{first.x, first.y + (axis == 1 ? i : 0), first.z + (axis == 2 ? i : 0)};
    };
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const Index3 at = cell(i);
      Kernel::evaluate(job.formula, job.arrays, at, nullptr, std::get<out>(values[i])...);
      if constexpr (relaxed) {
        const Index3 origin = job.arrays.origin;
        const Index sum = origin.x + origin.y + origin.z + at.x + at.y + at.z;
        (job.relaxation.apply(std::get<out>(values[i]),
                              *job.before[out].template at<const Results>(at.x, at.y, at.z), sum,
                              change),
         ...);
      }
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const Index3 at = cell(i);
      ((*job.arrays.cells[Kernel::inputs + out].template at<Results>(at.x, at.y, at.z) =
            std::get<out>(values[i])),
       ...);
    }
  }

  static Job job(const void* formula, const Sweep& sweep, const Box& box, dim3 block, Index rows) {
    return {*static_cast<const Formula*>(formula),
            typename Kernel::Arrays(sweep),
            {sweep.arrays[Kernel::inputs + Kernel::results + out]...},
            box,
            blocks_for(box.size.x, block.x),
            blocks_for(box.size.y, rows),
            {sweep.colour, sweep.norm, sweep.change}};
  }
};

/// Blocks are numbered in one dimension, as the others hold only 65,535.
template <class Sweeper, int axis, bool relaxed>
__global__ void __launch_bounds__(stencil_block_threads)
    stencil_sweep(const __grid_constant__ typename Sweeper::Job job) {
  const unsigned rest = blockIdx.x / job.blocks_x;
  Index3 at{Index{blockIdx.x % job.blocks_x} * blockDim.x + threadIdx.x,
            Index{rest % job.blocks_y} * blockDim.y + threadIdx.y, rest / job.blocks_y};
  at[axis] *= stencil_thread_cells;
  const Index left = job.box.size[axis] - at[axis];
  double change = 0;
  if (at.x < job.box.size.x && at.y < job.box.size.y) {
    at = {at.x + job.box.origin.x, at.y + job.box.origin.y, at.z + job.box.origin.z};
    if (left >= stencil_thread_cells) {
      Sweeper::template update<axis, stencil_thread_cells, relaxed>(job, at, change);
    } else {
#pragma unroll 1
      for (Index i = 0; i < left; ++i, ++at[axis]) {
        Sweeper::template update<axis, 1, relaxed>(job, at, change);
      }
    }
  }
  if (relaxed && job.relaxation.change != nullptr) {
    gather_change(change, job.relaxation.norm, job.relaxation.change);
  }
}

template <class Types, class Formula>
void launch_sweep(CUstream_st* stream, const void* formula, const Sweep& sweep, const Box& box) {
  using Kernel = typename Types::Kernel;
  using Sweeper = CudaSweep<Kernel, Formula, typename Types::Results,
                            std::make_index_sequence<Kernel::results>>;
  const bool solid = box.size.z > 1;
  const unsigned width = box.size.y == 1 ? stencil_block_threads : (solid ? 32 : 128);
  const dim3 block(width, stencil_block_threads / width);
  const auto job =
      Sweeper::job(formula, sweep, box, block, block.y * (solid ? 1 : stencil_thread_cells));
  const unsigned blocks =
      job.blocks_x * job.blocks_y * blocks_for(box.size.z, stencil_thread_cells);
  const bool relaxed = sweep.colour >= 0 || sweep.change != nullptr;
  const auto kernel =
      solid ? (relaxed ? stencil_sweep<Sweeper, 2, true> : stencil_sweep<Sweeper, 2, false>)
            : (relaxed ? stencil_sweep<Sweeper, 1, true> : stencil_sweep<Sweeper, 1, false>);
  kernel<<<blocks, block, 0, stream>>>(job);
}

template <class T, class Rule>
__global__ void stencil_move(Move move, Rule rule, T fixed) {
  const Index index = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= move.size.volume()) return;
  const Index row = index / move.size.x;
  move_cell(move, rule, fixed, {index % move.size.x, row % move.size.y, row / move.size.y});
}

template <class T>
__global__ void stencil_sparse(SparseStep job) {
  const std::size_t first = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::span<const SparsePoint> points = job.points;
  // One thread serves all the points of a cell, in their order.
  if (first >= points.size()) return;
  const Index3 at = points[first].cell;
  if (first > 0 && points[first - 1].cell == at) return;
  T& cell = *job.cells.at<T>(at.x - job.origin.x, at.y - job.origin.y, at.z - job.origin.z);
  for (std::size_t i = first; i < points.size() && points[i].cell == at; ++i) {
    if (job.step >= points[i].count) continue;
    T& value = reinterpret_cast<T*>(job.values)[points[i].first + job.step];
    if (!job.sources) {
      value = cell;
    } else if constexpr (std::is_arithmetic_v<T>) {
      cell += value;
    }
  }
}

template <class Array>
CudaStencil::Array cuda_array() {
  using T = typename ArrayTraits<Array>::Cell;
  return {[](CUstream_st* stream, [[maybe_unused]] const void* erased, const Move& move) {
            const unsigned blocks = blocks_for(move.size.volume(), stencil_block_threads);
            if constexpr (std::is_same_v<Array, Coefficients<T>>) {
              stencil_move<<<blocks, stencil_block_threads, 0, stream>>>(move, NoRule{}, T{});
            } else {
              const Array& array = *static_cast<const Array*>(erased);
              stencil_move<<<blocks, stencil_block_threads, 0, stream>>>(move, array.rule,
                                                                         array.fixed_value);
            }
          },
          [](CUstream_st* stream, const SparseStep& step) {
            const unsigned blocks = blocks_for(std::ssize(step.points), stencil_block_threads);
            stencil_sparse<T><<<blocks, stencil_block_threads, 0, stream>>>(step);
          }};
}

}  // namespace tessera::detail

namespace tessera {

/// The kernels of a stencil with these types, for `Stencil::use` in a file that nvcc does not see.
template <class Formula, class... Arrays>
const CudaStencil& stencil_on_cuda() {
  using Types = detail::StencilTypes<Formula, Arrays...>;
  static const CudaStencil kernels{
      &typeid(Types), detail::launch_sweep<Types, Formula>, {detail::cuda_array<Arrays>()...}};
  return kernels;
}

}  // namespace tessera
