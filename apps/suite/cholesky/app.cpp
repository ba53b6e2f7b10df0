// Describes the app to the kit.
#include <cmath>
#include <dense/kernels.hpp>
#include <io/mtx.hpp>
#include <tessera/runtime.hpp>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

/// Below this order, cores finish in a fraction of the time that it takes to start a GPU and load
/// cuBLAS.
constexpr Index least_order_for_gpu = 4096;

kit::Figures figures(const State& state, double seconds) {
  const dense::ConstView l = state.matrix.view();
  double log_det = 0;
  for (Index j = 0; j < state.order(); ++j) log_det += 2 * std::log(l(j, j));
  const double flops = std::pow(static_cast<double>(state.order()), 3) / 3;
  return {{"order", std::int64_t{state.order()}},
          {"log_det", log_det},
          {"gflops", flops / seconds / 1e9}};
}

void warm_up(const State& state, Runtime& runtime) {
  dense::warm_up(runtime.machine(), state.order(), choose_tile(state, runtime.machine()));
}

void save(const State& state, const kit::Write& write) {
  io::mtx::write_lower_triangle(state.matrix.view(), write);
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "cholesky",
      .summary = "Cholesky factorisation of a symmetric positive definite matrix",
      .options =
          {{.name = "size", .help = "Order of a generated matrix (default 2000)"},
           {.name = "tile", .help = "Rows and columns of a tile (default: by the order)"},
           {.name = "seed", .help = "Seed of a generated matrix", .preset = "1", .least = 0}},
      .inputs = {"a Matrix Market file"},
      .load = load,
      .generate = generate,
      .variants = {{.name = "tiled",
                    .summary = "Tasks on tiles: OpenBLAS on cores, cuBLAS and cuSOLVER on GPUs",
                    .run = factorise_in_tiles,
                    .warm_up = warm_up,
                    .worth_devices =
                        [](const State& state) { return state.order() >= least_order_for_gpu; }},
                   {.name = "seq",
                    .summary = "Three plain loops",
                    .run = factorise_sequentially,
                    .plain = true}},
      .figures = figures,
      .residual = check_residual,
      .formats = {{".mtx", save}},
  });
}

}  // namespace tessera::apps::cholesky
