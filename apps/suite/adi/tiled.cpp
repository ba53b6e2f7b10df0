// The tuned variant: the steps of bands.hpp as tasks.
//
// Each rank has a run of bands, and connects a run of strips. So only the bands' edges travel in a
// step. The temperatures are on rank 0, from which they go out and to which they return.
#include <algorithm>
#include <kit/gpu.hpp>
#include <kit/workers.hpp>
#include <tessera/cuda.hpp>
#include <tessera/detail/rounding.hpp>
#include <tessera/tessera.hpp>

#include "adi.hpp"
#include "core.hpp"

namespace tessera::apps::adi {
namespace {

using Cells = GridView<double>;
using Lines = std::span<const Line>;
using Bands = std::span<const Band>;

/// A task of fewer cells is not worth handing to another core.
constexpr Index least_cells_a_task = 8192;
/// Every band has to meet every strip of columns, so a step has `bands` x `strips` dependencies.
constexpr Index most_band_tasks = 64;
constexpr Index most_strips = 16;
/// A larger message may go in parts, which wait while its sender is in a long task.
constexpr Index most_edges_a_message = 8192;

using detail::divide_up;

const GpuKernels& gpu() {
  static const GpuKernels& kernels = *kit::module_function<decltype(tessera_adi_gpu_kernels)>(
      "adi_cuda", "tessera_adi_gpu_kernels")();
  return kernels;
}

void on_bands(const Scheme& scheme, Cells work, Cells edges, const auto& visit) {
  vectorised([&] {
    Core core;
    for (Index band = 0; band < work.height(); ++band)
      visit(core, band_of(scheme, work, edges, band), band * side);
  });
}

const Kernel begin_kernel{
    "begin",
    cpu([](Lines columns, Lines rows, double hx, GridView<const double> u, Cells work,
           Cells edges) {
      const Scheme scheme{columns, rows, hx};
      on_bands(scheme, work, edges, [&](Core& core, const BandData& band, Index first_row) {
        for (Index square = 0; square < edges.width() / side; ++square)
          begin(core, scheme, band, u, first_row, square);
      });
    }),
    cuda([](CudaContext& context, Lines columns, Lines rows, double hx, GridView<const double> u,
            Cells work,
            Cells edges) { gpu().begin(context.stream(), {columns, rows, hx}, u, work, edges); },
         capturable)};

const Kernel connect_kernel{
    "connect", cpu([](Lines columns, Bands bands, Cells edges) {
      vectorised([&] {
        Core core;
        for (Index square = 0; square < edges.width() / side; ++square)
          connect(core, {columns, {}, 0}, bands, edges, square);
      });
    }),
    cuda([](CudaContext& context, Lines columns, Bands bands,
            Cells edges) { gpu().connect(context.stream(), {columns, {}, 0}, bands, edges); },
         capturable)};

const Kernel advance_kernel{
    "advance",
    cpu([](Lines columns, Lines rows, Bands /*stacks*/, double hx, Cells work, Cells edges,
           std::span<double> /*spare*/, bool last) {
      const Scheme scheme{columns, rows, hx};
      on_bands(scheme, work, edges, [&](Core& core, const BandData& band, Index /*first_row*/) {
        advance(core, scheme, band, last);
      });
    }),
    cuda(
        [](CudaContext& context, Lines columns, Lines rows, Bands stacks, double hx, Cells work,
           Cells edges, std::span<double> spare, bool last) {
          gpu().advance(context.stream(), {columns, rows, hx}, stacks, work, edges, spare.data(),
                        last);
        },
        capturable)};

const Kernel finish_kernel{
    "finish", cpu([](Lines rows, Cells work, Cells edges, Cells u) {
      on_bands({{}, rows, 0}, work, edges, [&](Core& core, const BandData& band, Index first_row) {
        for (Index square = 0; square < edges.width() / side; ++square)
          finish(core, band, u, first_row, square);
      });
    }),
    cuda([](CudaContext& context, Lines rows, Cells work, Cells edges,
            Cells u) { gpu().finish(context.stream(), {{}, rows, 0}, work, edges, u); },
         capturable)};

/// The inside lines across an axis of `cells` cells.
std::vector<Line> lines_across(Index cells, double h, const std::vector<double>& start,
                               const std::vector<double>& end) {
  std::vector<Line> lines(divide_up(cells - 2, side) * side);
  const std::vector<Pivot> along = pivots(cells, h);
  for (Index i = 1; i < cells - 1; ++i) lines[i - 1] = {along[i], 1, start[i], end[i]};
  return lines;
}

/// Also gives the rows their weights. Of the columns, it makes the stacks.
std::vector<Band> bands_of(std::span<Line> rows) {
  std::vector<Band> bands;
  for (; !rows.empty(); rows = rows.subspan(side)) {
    // From the bottom up: what a row's eliminated value adds to the last, and to the row's
    // solution.
    double to_last = 1;
    double to_own = 0;
    double carry_below = 0;
    for (int y = side - 1; y >= 0; --y) {
      Line& row = rows[y];
      to_own = row.inside + row.pivot.carry * carry_below * to_own;
      row.in_last = row.pivot.inverse * to_last;
      row.in_first = row.pivot.inverse * to_own;
      carry_below = row.pivot.carry;
      to_last *= row.pivot.carry;
    }
    bands.push_back({.through = to_last, .reflected = carry_below * to_own});
    double to_top = 1;
    for (Line& row : rows.first(side)) {
      row.in_first *= to_top;
      to_top *= row.pivot.carry;
    }
  }
  return bands;
}

template <class T>
Vector<T> table(Runtime& runtime, const std::vector<T>& items, std::string_view name) {
  const Vector<T> vector = runtime.vector<T>(items.size());
  vector.set_name(name);
  std::ranges::copy(items, runtime.acquire(overwrite(vector))->begin());
  return vector;
}

/// The temperatures and the right-hand sides, in whole squares, and a little for the edges.
double bytes_of(const State& state) {
  constexpr double grids = 2.25;
  return grids * sizeof(double) * static_cast<double>((state.width + side) * (state.height + side));
}

class Steps {
 public:
  Steps(State& state, Runtime& runtime)
      : runtime_(runtime),
        hx_(state.hx),
        sweeps_(kit::place_sweeps(runtime, state.tile != 0, bytes_of(state) / runtime.ranks())) {
    std::vector<Line> columns = lines_across(state.width, state.hx, state.top, state.bottom);
    std::vector<Line> rows = lines_across(state.height, state.hy, state.left, state.right);
    bands_ = table(runtime, bands_of(rows), "bands");
    stacks_ = table(runtime, bands_of(columns), "stacks");
    rows_ = table(runtime, rows, "rows");
    columns_ = table(runtime, columns, "columns");

    // How bands and columns are grouped into tasks changes no bit.
    const Index width = std::ssize(columns);
    const Index bands = std::ssize(rows) / side;
    const Index ranks = runtime.ranks();
    Index band_tasks = most_band_tasks;
    Index strips = most_strips;
    if (ranks > 1) {  // Each dependency is then a transfer, so there are no more than cores need.
      const Index cores = std::max<Index>(kit::fewest_workers(runtime, cpu), 1);
      band_tasks = ranks * (cores == 1 ? 1 : std::min(4 * cores, most_band_tasks));
      strips = ranks * std::min(cores, most_strips);
    }
    Index group =
        std::max(divide_up(bands, band_tasks), divide_up(least_cells_a_task, width * side));
    Index strip = side * std::max(divide_up(width / side, strips),
                                  divide_up(least_cells_a_task, 2 * bands * side));
    if (ranks > 1) group = std::clamp<Index>(most_edges_a_message / (2 * strip), 1, group);
    if (sweeps_.has_gpu) {
      // A GPU needs all the lines that there are, and would have to gather tiles.
      if (sweeps_.gpu_alone) group = divide_up(bands, ranks);
      strip = side * divide_up(width / side, ranks);
    }
    if (state.tile != 0) group = divide_up(state.tile, side);
    group = std::min(group, bands);
    const Index inside = state.height - 2;
    u_ = attach_grid_on(
        runtime, on_rank(0),
        runtime.rank() == 0 ? std::span(state.u).subspan(state.width, state.width * inside)
                            : std::span<double>(),
        {.size = {state.width, inside}, .tile = {state.width, std::min(group * side, inside)}});
    work_ = runtime.grid<double>({.size = {width * side, bands}, .tile = {width * side, group}});
    edges_ = runtime.grid<double>(
        {.size = {width, 2 * bands}, .tile = {std::min(strip, width), 2 * group}});
    const auto by_group = [this](const TilePosition& tile) {
      return rank_for(tile.index.y, tile.count.y).value;
    };
    distribute(runtime, work_, by_group);
    distribute(runtime, edges_, by_group);
    u_.set_name("u");
    work_.set_name("right-hand sides");
    edges_.set_name("edges of bands");
  }

  /// From `u` to `u`, with the same bits however the steps are divided among calls.
  void submit(Index count, const std::function<void(Index done)>& report) {
    for (Index group = 0; group < groups(); ++group) {
      place(rank_for(group, groups()), begin_kernel, read(columns_), read(rows_), hx_,
            read(u_.tile(0, group)), overwrite(work_.tile(0, group)), overwrite(edges_of(group)));
    }
    // Enough between two reports that the workers hardly drain for them.
    const Index cells = Index{1} << (sweeps_.has_gpu ? 35U : 30U);
    const Index stride = divide_up(cells, work_.size().volume());
    if (count > 1 && step_.size() == 0) step_ = runtime_.record([&] { submit_step(false); });
    for (Index done = 0; done < count - 1; done += stride) {
      runtime_.replay(step_, static_cast<std::size_t>(std::min(stride, count - 1 - done)));
      if (done + stride >= count - 1) break;
      runtime_.acquire(read(edges_.tile(0, 0))).release();
      report(done + stride);
    }
    submit_step(true);
    for (Index group = 0; group < groups(); ++group) {
      place(rank_for(group, groups()), finish_kernel, read(rows_), write(work_.tile(0, group)),
            write(edges_of(group)), overwrite(u_.tile(0, group)));
    }
  }

 private:
  [[nodiscard]] Index groups() const { return work_.tiles().y; }
  [[nodiscard]] GridBlock<double> edges_of(Index group) const {
    const GridBlock<double> first = edges_.tile(0, group);
    return edges_.block(first.origin(), {edges_.size().x, first.size().y});
  }

  /// Each rank gets a run of the `count` groups or strips.
  [[nodiscard]] Rank rank_for(Index index, Index count) const {
    return on_rank(static_cast<int>(index * runtime_.ranks() / count));
  }

  void place(Rank rank, const auto& kernel, const auto&... arguments) {
    kit::submit_on(sweeps_.only, runtime_, kernel, arguments..., rank);
  }

  void submit_step(bool last) {
    for (Index strip = 0; strip < edges_.tiles().x; ++strip) {
      const GridBlock<double> first = edges_.tile(strip, 0);
      place(rank_for(strip, edges_.tiles().x), connect_kernel, read(columns_), read(bands_),
            write(edges_.block(first.origin(), {first.size().x, edges_.size().y})));
    }
    for (Index group = 0; group < groups(); ++group) {
      const auto spare =
          static_cast<std::size_t>(sweeps_.has_gpu ? edges_of(group).size().volume() : 0);
      place(rank_for(group, groups()), advance_kernel, read(columns_), read(rows_), read(stacks_),
            hx_, write(work_.tile(0, group)), write(edges_of(group)), scratch<double>(spare), last);
    }
  }

  Runtime& runtime_;
  double hx_;
  kit::Sweeps sweeps_;
  Vector<Line> columns_;
  Vector<Line> rows_;
  Vector<Band> bands_;
  Vector<Band> stacks_;
  Attached<Grid<double>> u_;  // Without its first and last row.
  Grid<double> work_;
  Grid<double> edges_;
  Graph step_;
};

}  // namespace

void run_tiled(State& state, kit::Run& run) {
  if (!state.has_inside()) return;
  Steps steps(state, run.runtime());
  run.place("u", {0, 1, state.width, state.height - 2}, 1);
  for (Index step = run.first_step(), count = 0; step < state.steps; step += count) {
    run.frame(step);
    count = std::min(state.steps - step, run.steps_to_frame(step));
    steps.submit(count, [&run, step, total = state.steps](Index done) {
      run.progress(static_cast<double>(step + done), static_cast<double>(total));
    });
  }
  run.runtime().wait();
}

void warm_up(const State& /*state*/, Runtime& runtime) {
  if (kit::start_gpu(runtime)) gpu();
}

}  // namespace tessera::apps::adi
