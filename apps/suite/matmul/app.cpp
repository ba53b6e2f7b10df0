// Describes the app to the kit.
#include <fmt/format.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <arrays/picture.hpp>
#include <cmath>
#include <dense/npy.hpp>
#include <io/npy.hpp>
#include <limits>
#include <openmp/variant.hpp>
#include <tessera/error.hpp>

#include "matmul.hpp"

namespace tessera::apps::matmul {
namespace {

using dense::Fill;
using dense::HostMatrix;

constexpr Index default_side = 2000;
constexpr double most_tiles = 1 << 22;

/// For C of `height` x `width`.
State empty_product(const kit::Settings& settings, Index width, Index height, Index depth) {
  // The copy that --check keeps shares the factors.
  const double factors = HostMatrix::bytes(height, depth) + HostMatrix::bytes(depth, width);
  const double product = HostMatrix::bytes(height, width);
  const std::string what =
      fmt::format("a product of {} x {} by {} x {}", height, depth, depth, width);
  State state{.size = {height, width, depth}};
  if (settings.ranks == 1) {
    settings.require_memory(product + (settings.check ? factors / 2 : factors), what);
  } else {
    require_memory((product + factors) / settings.ranks, "a rank's part of " + what);
    state.spread = std::make_shared<Spread>(Spread{.is_gathered = settings.needs_result});
  }
  if (settings.ranks == 1 || (settings.needs_result && settings.rank == 0))
    state.c = {height, width};
  if (!settings.has("tile")) return state;
  const kit::Size tile = settings.size("tile");
  if (static_cast<double>(width * height) >
      most_tiles * static_cast<double>(tile.width * tile.height))
    throw OptionError(fmt::format("--tile is too small: C may have {} tiles at most", most_tiles));
  state.tile = {tile.height, tile.width};
  return state;
}

Fill random_elements(Index rows, std::uint64_t seed) {
  return [=](std::span<double> run, Index top, Index col) {
    for (Index i = 0; i < std::ssize(run); ++i) run[i] = arrays::noise(seed, col * rows + top + i);
  };
}

Fill elements_of(std::shared_ptr<const HostMatrix> matrix) {
  return [matrix = std::move(matrix)](std::span<double> run, Index top, Index col) {
    std::copy_n(&matrix->view()(top, col), run.size(), run.begin());
  };
}

io::NpyFile open_matrix(const std::string& path) {
  io::NpyFile file(path);
  if (file.shape().size() != 2 || file.size() == 0) {
    file.fail(fmt::format("the shape is {}, but matmul needs a 2-D array with some elements",
                          io::format_shape(file.shape())));
  }
  return file;
}

State load(const kit::Settings& settings) {
  io::NpyFile a = open_matrix(settings.inputs.at(0));
  io::NpyFile b = open_matrix(settings.inputs.at(1));
  if (a.shape()[1] != b.shape()[0]) {
    b.fail(fmt::format("the shape is {}, but B needs {} rows, since A is {}",
                       io::format_shape(b.shape()), a.shape()[1], io::format_shape(a.shape())));
  }
  State state = empty_product(settings, b.shape()[1], a.shape()[0], a.shape()[1]);
  state.a = std::make_shared<const HostMatrix>(dense::read_npy(a));
  state.b = std::make_shared<const HostMatrix>(dense::read_npy(b));
  if (state.spread) {
    state.spread->fill_a = elements_of(std::move(state.a));
    state.spread->fill_b = elements_of(std::move(state.b));
  }
  return state;
}

kit::Figures figures(const State& state, double seconds) {
  const dense::ConstView c = state.c.view();
  for (Index col = 0; col < c.cols(); ++col)
    require_no_overflow({&c(0, col), static_cast<std::size_t>(c.rows())}, 0, col);
  return {{"gigaflops", state.flops() / seconds / 1e9}};
}

/// Freivalds's test: x C against (x A) B for a random x, which takes quadratic time.
kit::Difference check(const State& result, const State& problem) {
  struct Sum {
    double value = 0;
    double magnitude =
        0;  ///< Of all its terms, which is what rounding errors are in proportion to.
  };
  const auto times = [](dense::ConstView matrix, const std::vector<Sum>& x) {
    std::vector<Sum> y(matrix.cols());
    dense::for_each_column(matrix.rows(), matrix.cols(), [&](Index col) {
      for (Index k = 0; k < matrix.rows(); ++k) {
        y[col].value += matrix(k, col) * x[k].value;
        y[col].magnitude += std::abs(matrix(k, col)) * x[k].magnitude;
      }
    });
    return y;
  };
  std::vector<Sum> x(result.c.view().rows());
  for (Index i = 0; i < std::ssize(x); ++i) {
    const double random = arrays::noise(0, i);
    const double value = random + std::copysign(1.0, random);
    x[i] = {value, std::abs(value)};
  }
  const std::vector<Sum> found = times(result.c.view(), x);
  const std::vector<Sum> expected = times(problem.b->view(), times(problem.a->view(), x));
  const double share = 16 * std::numeric_limits<double>::epsilon() *
                       std::sqrt(static_cast<double>(result.depth() + std::ssize(x)));
  for (std::size_t col = 0; col < found.size(); ++col) {
    const double error = std::abs(found[col].value - expected[col].value);
    if (!(error > share * expected[col].magnitude + std::numeric_limits<double>::min())) continue;
    return fmt::format(
        "column {} of C is wrong: with a random vector it gives {}, and A and B give {}", col,
        found[col].value, expected[col].value);
  }
  return std::nullopt;
}

void save(const State& state, const kit::Write& write) { dense::write_npy(state.c.view(), write); }

kit::Region extent(const State& state) { return {0, 0, state.size.y, state.size.x}; }

visual::Image picture(const State& state, const kit::Window& window) {
  const dense::ConstView c = state.c.view();
  return arrays::picture(window, c.cols(), c.rows(), [&](Index x, Index y) { return c(y, x); });
}

State generate(const kit::Settings& settings) {
  const kit::Size size = settings.has("size") ? settings.size("size")
                                              : kit::Size{default_side, default_side, default_side};
  State state = empty_product(settings, size.width, size.height, size.depth);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const Fill a = random_elements(size.height, seed);
  const Fill b = random_elements(size.depth, ~seed);
  if (state.spread) {
    state.spread->fill_a = a;
    state.spread->fill_b = b;
  } else {
    state.a = std::make_shared<const HostMatrix>(dense::filled(size.height, size.depth, a));
    state.b = std::make_shared<const HostMatrix>(dense::filled(size.depth, size.width, b));
  }
  return state;
}

kit::Workload workload(const State& state) {
  constexpr double loading_cublas = 0.2;  // Seconds.
  // The sides of square matrices that take as long.
  const double side = std::cbrt(state.flops() / 2);
  return {.core_seconds = state.flops() / 3.5e10,
          .gpu_seconds = loading_cublas + state.flops() / 5e13,
          .copied_bytes = 24 * side * side};
}

}  // namespace

void require_no_overflow(std::span<const double> run, Index top, Index col) {
  if (const std::size_t row = io::find_not_finite(run); row < run.size())
    throw Error(fmt::format("element [{}, {}] of the product has overflowed",
                            top + static_cast<Index>(row), col));
}

kit::App app() {
  using Type = kit::Option::Type;
  return kit::make_app<State>({
      .name = "matmul",
      .summary = "The matrix product C = A B",
      .collection = "dense",
      .options = {{.name = "size",
                   .type = Type::size,
                   .help = "Columns and rows of C, and columns of A (default: 2000)",
                   .dimensions = 3,
                   .without_input = true},
                  {.name = "tile",
                   .type = Type::size,
                   .help = "Columns and rows of a tile of C (default: by the size)"},
                  {.name = "seed",
                   .help = "Seed of generated matrices",
                   .preset = "1",
                   .least = 0,
                   .without_input = true}},
      .sets = {{"tiny", {{"size", "70x45x33"}}},
               {"small", {{"size", "600"}}},
               {"large", {{"size", "4000"}}}},
      .inputs = {"A, a 2-D .npy array", "B, likewise"},
      .load = load,
      .generate = generate,
      .variants = {{.name = "tiled",
                    .summary = "Tasks on tiles: OpenBLAS on cores, cuBLAS or OpenCL on GPUs",
                    .run = run_tiled,
                    .warm_up = warm_up,
                    .workload = workload},
                   openmp::variant<State>("Blocked, vectorised loops in parallel", run_omp),
                   {.name = "seq", .summary = "Blocked loops", .run = run_seq, .plain = true}},
      .figures = figures,
      .residual = check,
      .formats = {{".npy", save}},
      .extent = extent,
      .picture = picture,
  });
}

}  // namespace tessera::apps::matmul
