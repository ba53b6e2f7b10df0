// A task for each tile of each frame. A tile waits only for itself, so frames overlap.
#include <algorithm>
#include <bit>
#include <kit/gpu.hpp>
#include <kit/workers.hpp>
#include <mandelbrot/kernels.hpp>
#include <mandelbrot/mandelbrot.hpp>
#include <tessera/opencl.hpp>
#include <tessera/ranks.hpp>
#include <tessera/vectorised.hpp>

namespace tessera::apps::mandelbrot {
namespace {

// A patch goes on until its slowest pixel has escaped, and a square's pixels are most alike. This
// one fills several vectors, whose steps overlap in the processor.
constexpr int patch_side = 8;
constexpr int lanes = patch_side * patch_side;
// Steps between two looks at whether all have escaped. More wastes steps, and fewer loads and
// looks.
constexpr int steps_a_look = 4;

/// The pixels from (`left`, `top`) of the tile. Lanes past its edge repeat those at the edge.
void escape_patch(const View& view, GridView<Count> tile, Index left, Index top) {
  const int width = static_cast<int>(std::min<Index>(patch_side, tile.width() - left));
  const int height = static_cast<int>(std::min<Index>(patch_side, tile.height() - top));
  // All are doubles, so that a vector holds as many of each.
  struct alignas(64) Lanes : std::array<double, lanes> {};
  Lanes c_re, c_im;
  Lanes re{}, im{}, steps{};
  Lanes near;  // 1, or 0 once the point has escaped.
  near.fill(1);
  for (int y = 0; y < patch_side; ++y) {
    for (int x = 0; x < patch_side; ++x) {
      c_re[y * patch_side + x] = view.re(tile.origin().x + left + std::min(x, width - 1));
      c_im[y * patch_side + x] = view.im(tile.origin().y + top + std::min(y, height - 1));
    }
  }
  std::int64_t any_near = 1;
  for (Count done = 0; any_near != 0 && done < view.limit; done += steps_a_look) {
    any_near = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      Complex z{re[lane], im[lane]};
      double counts = near[lane];
      double sum = steps[lane];
      for (int step = 0; step < steps_a_look; ++step) {
        counts = z.is_near() ? counts : 0;
        sum += counts;
        z = z.squared_plus({c_re[lane], c_im[lane]});
      }
      re[lane] = z.re;
      im[lane] = z.im;
      near[lane] = counts;
      steps[lane] = sum;
      any_near |= std::bit_cast<std::int64_t>(counts);
    }
  }
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x)
      tile(left + x, top + y) = std::min(static_cast<Count>(steps[y * patch_side + x]), view.limit);
  }
}

void escape_on_cpu(const View& view, GridView<Count> tile) {
  vectorised([&] {
    for (Index top = 0; top < tile.height(); top += patch_side) {
      for (Index left = 0; left < tile.width(); left += patch_side)
        escape_patch(view, tile, left, top);
    }
  });
}

void escape_on_cuda(CudaContext& context, const View& view, GridView<Count> tile) {
  static auto* const launch =
      kit::module_function<decltype(mandelbrot_escape)>("mandelbrot_cuda", "mandelbrot_escape");
  launch(context, view, tile);
}

void escape_on_opencl(OpenclContext& context, const View& view, GridView<Count> tile) {
  static const std::string source = std::string(formula_in_opencl) + R"(
kernel void escape(View view, TS_GRID(uint, tile), long left, long top) {
  const long x = get_global_id(0), y = get_global_id(1);
  if (x < tile.width && y < tile.height)
    TS_CELL(tile, x, y, 0) = steps_to_escape(view, left + x, top + y);
})";
  context.launch({source, "escape", {8, 8}}, {tile.width(), tile.height()}, view, tile,
                 tile.origin().x, tile.origin().y);
}

void submit_frame(Runtime& rt, const View& view, const Grid<Count>& counts,
                  std::optional<Kind> only, const std::function<void()>& report) {
  const auto reporting = [&report](auto escape) {
    return [report, escape](auto&... arguments) {
      report();
      escape(arguments...);
    };
  };
  const Kernel kernel{"escape", cpu(reporting(escape_on_cpu)), cuda(reporting(escape_on_cuda)),
                      opencl(reporting(escape_on_opencl))};
  for (Index y = 0; y < counts.tiles().y; ++y) {
    for (Index x = 0; x < counts.tiles().x; ++x) {
      // Neighbours cost about the same, so the ranks take turns. The result then goes to rank 0.
      const Rank rank = on_rank(static_cast<int>((x + y) % rt.ranks()));
      kit::submit_on(only, rt, kernel, view, overwrite(counts.tile(x, y)), rank);
    }
  }
}

struct Plan {
  Index3 tile;
  std::optional<Kind> only{};  ///< The kind of worker for all tasks, if not any.
};

Plan plan_for(const State& state, Runtime& rt) {
  const auto bytes = static_cast<double>(state.counts.size() * sizeof(Count));
  const kit::Sweeps sweeps = kit::place_sweeps(rt, state.tile_is_given, bytes);
  if (sweeps.gpu_alone) {
    // One launch a frame fills a GPU best. Ranks get several bands each, to even out their loads.
    const Index bands = rt.ranks() == 1 ? 1 : 4 * rt.ranks();
    return {{state.size.x, (state.size.y - 1) / bands + 1}, cuda};
  }
  const Machine& machine = rt.machine();
  if (sweeps.only || kit::on_every_rank(rt, machine.count(opencl) == 0))
    return {state.tile, sweeps.only};
  if (!kit::on_every_rank(rt, machine.count(opencl) == 0 || opencl_has_double(machine))) {
    if (kit::fewest_workers(rt, cpu) > 0) return {state.tile, cpu};
    throw Error("mandelbrot computes in double, which this OpenCL device lacks");
  }
  constexpr Index3 worth_a_launch{128, 128};
  return {state.tile_is_given ? state.tile : worth_a_launch};
}

}  // namespace

void warm_up_tiled(const State& state, Runtime& rt) {
  const bool has_cuda = kit::start_gpu(rt);
  View view = state.first_view;
  view.limit = 1;
  const auto first_launch = [&](Kind kind) {
    const auto pixels = rt.grid<Count>({.size = {1, rt.ranks()}, .tile = {1, 1}});
    submit_frame(rt, view, pixels, kind, [] {});
  };
  if (has_cuda) first_launch(cuda);
  if (kit::on_every_rank(rt, opencl_has_double(rt.machine()))) first_launch(opencl);
}

void run_tiled(State& state, kit::Run& run) {
  Runtime& rt = run.runtime();
  const auto [tile, only] = plan_for(state, rt);
  const auto counts = attach_grid_on(rt, on_rank(0), std::span(state.counts),
                                     {.size = state.size, .tile = tile, .halo = 0});
  counts.set_name("counts");
  run.place("counts", {0, 0, state.size.x, state.size.y}, 1);
  for (Index step = run.first_step(); step < state.steps; ++step) {
    run.frame(step);
    submit_frame(rt, state.view(step), counts.handle(), only,
                 [&run, done = static_cast<double>(step) / static_cast<double>(state.steps)] {
                   run.progress(done, 1);
                 });
  }
  rt.wait();
}

}  // namespace tessera::apps::mandelbrot
