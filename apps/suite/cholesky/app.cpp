// Describes the app to the kit.
#include <cmath>
#include <dense/kernels.hpp>
#include <dense/picture.hpp>
#include <io/mtx.hpp>
#include <tessera/runtime.hpp>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

kit::Figures figures(const State& state, double seconds) {
  const dense::ConstView l = state.matrix.view();
  double log_det = 0;
  for (Index j = 0; j < state.order(); ++j)
    log_det += 2 * std::log(state.spread ? state.spread->roots[j] : l(j, j));
  const double flops = std::pow(static_cast<double>(state.order()), 3) / 3;
  return {{"order", std::int64_t{state.order()}},
          {"log_det", log_det},
          {"gigaflops", flops / seconds / 1e9}};
}

void warm_up(const State& state, Runtime& runtime) {
  dense::warm_up(
      runtime, state.order(),
      state.spread ? own_part(state, runtime).rows.tile() : choose_tile(state, runtime.machine()));
}

void save(const State& state, const kit::Write& write) {
  io::mtx::write_lower_triangle(state.matrix.view(), write);
}

kit::Region extent(const State& state) { return {0, 0, state.order(), state.order()}; }

visual::Image picture(const State& state, const kit::Window& window) {
  return dense::picture(state.matrix.view(), dense::SpreadMatrix::Shape::lower_triangle, window);
}

kit::Workload workload(const State& state) {
  constexpr double loading_cublas = 0.2;  // Seconds.
  const auto order = static_cast<double>(state.order());
  const double flops = order * order * order / 3;
  return {.core_seconds = flops / 3.5e10,
          .gpu_seconds = loading_cublas + flops / 4e13,
          .copied_bytes = 8 * order * order};
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "cholesky",
      .summary = "Cholesky factorisation of a symmetric positive definite matrix",
      .collection = "dense",
      .options = {{.name = "size",
                   .help = "Order of a generated matrix (default: 2000)",
                   .without_input = true},
                  {.name = "tile", .help = "Rows and columns of a tile (default: by the order)"},
                  {.name = "seed",
                   .help = "Seed of a generated matrix",
                   .preset = "1",
                   .least = 0,
                   .without_input = true}},
      .sets = {{"tiny", {{"size", "90"}}},
               {"small", {{"size", "1000"}}},
               {"large", {{"size", "8000"}}}},
      .inputs = {"a Matrix Market file"},
      .load = load,
      .generate = generate,
      .variants = {{.name = "tiled",
                    .summary = "Tasks on tiles: OpenBLAS on cores, cuBLAS and cuSOLVER on GPUs",
                    .run = factorise_in_tiles,
                    .warm_up = warm_up,
                    .workload = workload},
                   {.name = "seq",
                    .summary = "Three plain loops",
                    .run = factorise_sequentially,
                    .plain = true}},
      .figures = figures,
      .residual = check_residual,
      .formats = {{".mtx", save}},
      .extent = extent,
      .picture = picture,
  });
}

}  // namespace tessera::apps::cholesky
