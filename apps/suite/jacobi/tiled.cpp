// The tuned variant: a task for each band of rows, and one that judges the residual.
//
// The verdict is data that every sweep reads, and after the last iteration they do nothing. So the
// program can replay many iterations without looking, and still stops at the very one that seq
// does.
//
// Each rank has a run of bands, and attaches only their part of the matrix. Of x it gets the
// elements within the matrix's reach.
#include <algorithm>
#include <deque>
#include <kit/gpu.hpp>
#include <kit/workers.hpp>
#include <numeric>
#include <tessera/cuda.hpp>
#include <tessera/detail/rounding.hpp>
#include <tessera/tessera.hpp>

#include "jacobi.hpp"

namespace tessera::apps::jacobi {
namespace {

/// Between two looks, the iterations double up to this, or up to the work below.
constexpr Index most_iterations_a_look = 512;
constexpr Index most_entries_a_look = Index{1} << 32U;

using detail::divide_up;

const GpuKernels& gpu() {
  static const GpuKernels& kernels = *kit::module_function<decltype(tessera_jacobi_gpu_kernels)>(
      "jacobi_cuda", "tessera_jacobi_gpu_kernels")();
  return kernels;
}

using Rows = std::span<const Row>;
using Values = std::span<const double>;
using Columns = std::span<const std::int32_t>;
using In = GridView<const double>;
using Out = GridView<double>;

// A task may have several bands of `band_rows` rows, and leaves a sum for each.
const Kernel sweep_kernel{
    "sweep",
    cpu([](Out next, In x, Rows rows, Values values, Columns columns, std::int64_t first_entry,
           double scale, Index band_rows, const Progress& progress, Out squares) {
      if (!progress.running()) return;
      std::fill_n(squares.row(0), squares.width(), 0);
      const Band all{rows, values, columns, first_entry, scale};
      for (Index first = 0; first < std::ssize(rows); first += band_rows) {
        squares(first / band_rows) = sweep(all.part(first, band_rows), next.origin().x + first,
                                           x.row(0), x.origin().x, next.row(0) + first);
      }
    }),
    cuda(
        [](CudaContext& context, Out next, In x, Rows rows, Values values, Columns columns,
           std::int64_t first_entry, double scale, Index /*band_rows*/, const Progress* progress,
           Out squares) {
          gpu().sweep(context.stream(), {rows, values, columns, first_entry, scale}, progress, x,
                      next, squares);
        },
        capturable)};

const Kernel judge_kernel{
    "judge", cpu([](In squares, const Limits& limits, Progress& progress) {
      if (!progress.running()) return;
      progress.judge(std::accumulate(squares.row(0), squares.row(0) + squares.width(), 0.0),
                     limits);
    }),
    cuda([](CudaContext& context, In squares, const Limits& limits,
            Progress* progress) { gpu().judge(context.stream(), squares, limits, progress); },
         capturable)};

/// Of the largest run of so many rows, with two iterates and a gathered copy of one.
double bytes_of_a_part(const System& system, Index rows) {
  std::size_t most = 0;
  for (Index first = 0; first < system.order(); first += rows) {
    const Band band = system.band(first, rows);
    most = std::max(most,
                    band.rows.size_bytes() + band.values.size_bytes() + band.columns.size_bytes());
  }
  return static_cast<double>(most + 3 * sizeof(double) * system.order());
}

class Iteration {
 public:
  Iteration(State& state, Runtime& runtime) : state_(state), runtime_(runtime) {
    const System& system = *state.system;
    const Index order = system.order();
    // A GPU is best kept busy by one task, and would have to gather x from tiles.
    const Index share = rows_a_rank(system, state.tile, runtime.ranks());
    sweeps_ = kit::place_sweeps(runtime, state.tile != 0, bytes_of_a_part(system, share));
    const bool has_gpu = sweeps_.has_gpu;
    band_rows_ = sweeps_.gpu_alone ? share : band_rows(system, state.tile);
    const Index bands = divide_up(order, band_rows_);
    Index bands_a_task = 1;
    if (runtime.ranks() > 1 && !has_gpu && state.tile == 0) {
      // Each dependency is then a transfer, so there are no more tasks than the cores need.
      const Index cores = kit::fewest_workers(runtime, cpu);
      const Index own_bands = divide_up(share, band_rows_);
      bands_a_task = std::max<Index>(own_bands / (cores <= 1 ? 1 : 2 * cores), 1);
      while (own_bands % bands_a_task != 0) --bands_a_task;
    }
    const Index rows = std::min(band_rows_ * bands_a_task, order);
    const auto owner = [&](const TilePosition& tile) {
      return static_cast<int>(tile.index.x * rows / share);
    };
    for (Index first = 0; first < order; first += rows) {
      const Band band = system.band(first, rows);
      const auto lend = [&](auto elements) {
        return attach_on(runtime, on_rank(static_cast<int>(first / share)), elements,
                         elements.size());
      };
      parts_.push_back({lend(band.rows), lend(band.values), lend(band.columns), band.first_entry,
                        std::max<Index>(first - system.reach, 0),
                        std::min(first + rows + system.reach, order)});
      parts_.back().values.set_name("A");
    }
    for (const int parity : {0, 1}) {
      iterates_[parity] =
          runtime.attach_grid(std::span(state.iterates[parity]), {.size = {order}, .tile = {rows}});
      iterates_[parity].set_name("x");
      distribute(runtime, iterates_[parity].handle(), owner);
    }
    const Index sums = has_gpu ? GpuKernels::parts : 1;
    squares_ = runtime.grid<double>({.size = {sums * bands}, .tile = {sums * bands_a_task}});
    distribute(runtime, squares_, owner);
    progress_ = runtime.value(state.progress);
    two_ = runtime.record([&] {
      submit(0);
      submit(1);
    });
  }

  /// Runs `count` more iterations, or fewer if the verdict comes.
  void advance(Index count) {
    if (state_.progress.iterations % 2 == 1) {
      submit(1);
      --count;
    }
    runtime_.replay(two_, static_cast<std::size_t>(count / 2));
    if (count % 2 == 1) submit(0);
    state_.progress = runtime_.get(progress_);
  }

 private:
  struct Part {
    Attached<Vector<const Row>> rows;
    Attached<Vector<const double>> values;
    Attached<Vector<const std::int32_t>> columns;
    std::int64_t first_entry;
    Index first_x;  ///< The elements of x that it reads.
    Index end_x;
  };

  void place(const auto& kernel, const auto&... arguments) {
    kit::submit_on(sweeps_.only, runtime_, kernel, arguments...);
  }

  void submit(int from) {
    for (Index index = 0; const Part& part : parts_) {
      place(sweep_kernel, write(iterates_[1 - from].tile(index)),
            read(iterates_[from].block({part.first_x}, {part.end_x - part.first_x})),
            read(part.rows), read(part.values), read(part.columns), part.first_entry,
            state_.system->scale, band_rows_, read(progress_), write(squares_.tile(index)));
      ++index;
    }
    place(judge_kernel, read(squares_), state_.limits, write(progress_));
  }

  State& state_;
  Runtime& runtime_;
  kit::Sweeps sweeps_;
  Index band_rows_ = 0;
  std::deque<Part> parts_;
  std::array<Attached<Grid<double>>, 2> iterates_;
  Grid<double> squares_;
  Value<Progress> progress_;
  Graph two_;
};

void iterate(State& state, kit::Run& run) {
  Iteration iteration(state, run.runtime());
  const Index most =
      std::clamp<Index>(most_entries_a_look / state.system->entries(), 2, most_iterations_a_look);
  for (Index count = 8; state.progress.running(); count = std::min(2 * count, most)) {
    const Index done = state.progress.iterations;
    run.frame(done);
    iteration.advance(
        std::min({count, run.steps_to_frame(done), state.limits.most_iterations + 1 - done}));
    report(state, run);
  }
  run.runtime().wait();
}

}  // namespace

void run_tiled(State& state, kit::Run& run) {
  iterate(state, run);
  // It reads the iterates, which are the program's again only now, and the whole diagonal.
  if (run.runtime().rank() == 0) require_success(state);
}

void warm_up(const State& /*state*/, Runtime& runtime) {
  if (kit::start_gpu(runtime)) gpu();
}

}  // namespace tessera::apps::jacobi
