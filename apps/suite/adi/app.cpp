// Describes the app to the kit.
#include <fmt/format.h>

#include <algorithm>
#include <arrays/picture.hpp>
#include <cmath>
#include <io/npy.hpp>
#include <kit/kept.hpp>
#include <limits>
#include <numeric>
#include <openmp/variant.hpp>
#include <tessera/error.hpp>

#include "adi.hpp"

namespace tessera::apps::adi {
namespace {

constexpr Index default_side = 1000;
/// Past this, the explicit half of a step has no digit left.
constexpr double most_ratio = 1e13;

/// Half of the option, or of PolyBench's `a` Δt / Δx² with Δx = 1 / cells and Δt = 1 / steps.
double half_ratio(const kit::Settings& settings, const char* name, double a, Index cells) {
  const auto side = static_cast<double>(cells);
  const auto steps = static_cast<double>(std::max<Index>(settings.integer("steps"), 1));
  const double ratio = settings.has(name) ? settings.real(name) : a * side * side / steps;
  kit::Range::from(0, most_ratio).require(name, ratio);
  return ratio / 2;
}

State empty_grid(const kit::Settings& settings, Index width, Index height, bool with_cells) {
  // A variant keeps its rank's part of a second grid, which the tiled one pads to whole squares.
  const double grids = (with_cells ? 1 : 0) + 1.2 / settings.ranks;
  settings.require_memory(
      grids * sizeof(double) * static_cast<double>(width + 32) * static_cast<double>(height + 32),
      fmt::format("a grid of {} x {}", width, height));
  return {.width = width,
          .height = height,
          .u = std::vector<double>(with_cells ? width * height : 0),
          .steps = settings.integer("steps"),
          .tile = settings.integer_or("tile", 0),
          .hx = half_ratio(settings, "rx", 1, width),
          .hy = half_ratio(settings, "ry", 2, height)};
}

State generate(const kit::Settings& settings) {
  const kit::Size size =
      settings.has("size") ? settings.size("size") : kit::Size{default_side, default_side};
  State state = empty_grid(settings, size.width, size.height, settings.rank == 0);
  for (Index y = 0; y < state.height && settings.rank == 0; ++y) {
    for (Index x = 0; x < state.width; ++x) {
      state.u[y * state.width + x] =
          static_cast<double>(y + state.width - x) / static_cast<double>(state.width);
    }
  }
  state.top = state.bottom = std::vector<double>(state.width, 1);
  state.left = state.right = std::vector<double>(state.height, 1);
  return state;
}

State load(const kit::Settings& settings) {
  io::NpyFile file(settings.inputs.at(0));
  if (file.shape().size() != 2 || file.size() == 0) {
    file.fail(fmt::format("the shape is {}, but adi needs a 2-D array with some cells",
                          io::format_shape(file.shape())));
  }
  State state = empty_grid(settings, file.shape()[1], file.shape()[0], true);
  file.read(std::span(state.u));
  state.top.assign(state.u.begin(), state.u.begin() + state.width);
  state.bottom.assign(state.u.end() - state.width, state.u.end());
  for (Index y = 0; y < state.height; ++y) {
    state.left.push_back(state.u[y * state.width]);
    state.right.push_back(state.u[(y + 1) * state.width - 1]);
  }
  if (settings.rank != 0) state.u = std::vector<double>();
  return state;
}

kit::Figures figures(const State& state, double /*seconds*/) {
  const double sum = std::accumulate(state.u.begin(), state.u.end(), 0.0);
  if (!std::isfinite(sum))
    throw Error("the temperatures have overflowed: scale the input down, or lower --rx and --ry");
  return {{"sum", sum}};
}

/// The variants round differently, and a step multiplies a rounding error by the mesh ratio.
kit::Difference compare(const State& result, const State& reference) {
  double greatest =
      std::numeric_limits<double>::min();  // Below it, rounding errors stop shrinking.
  for (const double value : reference.u) greatest = std::max(greatest, std::abs(value));
  const double tolerance = 32 * std::numeric_limits<double>::epsilon() * greatest *
                           (1 + result.hx + result.hy) *
                           std::sqrt(static_cast<double>(result.steps));
  for (Index i = 0; i < std::ssize(result.u); ++i) {
    if (std::abs(result.u[i] - reference.u[i]) <= tolerance) continue;
    return fmt::format("cell ({}, {}) is {}, and {} in seq; the tolerance is {:.2g}",
                       i % result.width, i / result.width, result.u[i], reference.u[i], tolerance);
  }
  return std::nullopt;
}

kit::Workload workload(const State& state) {
  const auto cells = static_cast<double>(state.u.size());
  const auto steps = static_cast<double>(state.steps);
  return {.core_seconds = steps * cells / 3e8,
          .most_cores = 1 + static_cast<double>(state.height) / 64,
          .gpu_seconds = steps * (20e-6 + cells / 1e11),
          .copied_bytes = 16 * cells};
}

void keep(State& state, kit::Kept& kept) {
  kept.steps(state.steps);
  kept.fact("shape", fmt::format("{}x{}", state.height, state.width));
  for (const auto& [name, half] : {std::pair{"rx", state.hx}, {"ry", state.hy}}) {
    kept.may_differ(name);
    kept.fact(fmt::format("--{} (which by default depends on --steps)", name),
              fmt::to_string(2 * half));
  }
  kept.array("temperatures", state.u);
}

}  // namespace

kit::App app() {
  using Type = kit::Option::Type;
  return kit::make_app<State>({
      .name = "adi",
      .summary = "Heat in a rectangle, by alternating-direction implicit steps",
      .collection = "simulations",
      .options = {{.name = "size",
                   .type = Type::size,
                   .help = "Cells of PolyBench's problem, boundary included (default: 1000)",
                   .without_input = true},
                  {.name = "steps", .help = "Time steps", .preset = "500", .least = 0},
                  {.name = "rx",
                   .type = Type::real,
                   .help = "Diffusivity * dt / dx^2 along a row (default: width^2 / steps)"},
                  {.name = "ry",
                   .type = Type::real,
                   .help = "The same down a column (default: 2 * height^2 / steps)"},
                  {.name = "tile",
                   .help = "Rows of a task, rounded up to 32 (default: by the size)"}},
      .sets = {{"tiny", {{"size", "67x45"}, {"steps", "3"}}},
               {"small", {{"size", "500"}, {"steps", "50"}}},
               {"large", {{"size", "4000"}, {"steps", "50"}}}},
      .inputs = {"a 2-D .npy array of temperatures, whose outermost cells stay fixed"},
      .load = load,
      .generate = generate,
      .variants = {{.name = "tiled",
                    .summary = "Bands of rows that each take a whole step in cache, or on a GPU",
                    .run = run_tiled,
                    .warm_up = warm_up,
                    .workload = workload},
                   openmp::variant<State>("Two parallel, vectorised sweeps a step", run_omp),
                   {.name = "seq", .summary = "Two sweeps a step", .run = run_seq, .plain = true}},
      .figures = figures,
      .compare = compare,
      .formats = {{".npy",
                   [](const State& state, const kit::Write& write) {
                     io::write_npy(state.u, {state.height, state.width}, write);
                   }}},
      .extent = [](const State& state) { return kit::Region{0, 0, state.width, state.height}; },
      .picture =
          [](const State& state, const kit::Window& window) {
            return arrays::picture(window, state.width, state.height,
                                   [&](Index x, Index y) { return state.u[y * state.width + x]; });
          },
      .keep = keep,
  });
}

}  // namespace tessera::apps::adi
