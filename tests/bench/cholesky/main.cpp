// Times the cholesky app beside threaded LAPACK dpotrf. Both use the same OpenBLAS, the same matrix
// and the same layout in memory, take turns, and have their results checked.
#include <cblas.h>
#include <fmt/format.h>
#include <lapacke.h>

#include <algorithm>
#include <cholesky/cholesky.hpp>
#include <chrono>
#include <cmath>
#include <dense/kernels.hpp>
#include <tessera/runtime.hpp>
#include <thread>

#include "bench/harness/quiet_run.hpp"

namespace ts = tessera;
namespace cholesky = tessera::apps::cholesky;

namespace {

constexpr const char* usage =
    "usage: bench-cholesky ORDER CORES [REPEATS [TILE [DEVICES]]]\n"
    "The defaults are 5 repeats, the app's own tile (0), and devices \"none\".\n";

/// OpenBLAS's threads spin for a while after a call, and would slow whatever runs next.
constexpr std::chrono::milliseconds pause{300};

template <class Function>
Function* from_openblas(const char* symbol) {
  return ts::kit::module_function<Function>("openblas", symbol);
}

void factorise_with_lapack(cholesky::State& state, int threads) {
  const auto set_threads =
      from_openblas<decltype(openblas_set_num_threads)>("openblas_set_num_threads");
  const auto dpotrf = from_openblas<decltype(LAPACKE_dpotrf_work)>("LAPACKE_dpotrf_work");
  const ts::dense::View a = state.matrix.view();
  set_threads(threads);
  const int info = dpotrf(LAPACK_COL_MAJOR, 'L', ts::dense::narrow(a.rows()), a.data(),
                          ts::dense::narrow(a.ld()));
  set_threads(1);
  if (info != 0) cholesky::fail_at_pivot(state, info - 1);
}

double seconds_for(const cholesky::State& problem, const auto& factorise) {
  cholesky::State state = problem;
  std::this_thread::sleep_for(pause);
  const auto start = std::chrono::steady_clock::now();
  factorise(state);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (const auto difference = cholesky::check_residual(state, problem))
    throw ts::Error(*difference);
  return taken.count();
}

/// Prints a row, and returns the median.
double report(const char* name, std::vector<double> seconds, ts::Index order) {
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  fmt::print("{:8} {:10.5f} s ({:.5f} to {:.5f}) {:9.1f} GFLOP/s\n", name, median, seconds.front(),
             seconds.back(), std::pow(static_cast<double>(order), 3) / 3e9 / median);
  return median;
}

void compare(const std::vector<std::string>& words) {
  const auto word = [&](std::size_t i, const char* preset) {
    return i < words.size() ? words[i] : preset;
  };
  ts::kit::Settings settings(cholesky::app().options);
  settings.set("size", words[0]);
  if (word(3, "0") != "0") settings.set("tile", words[3]);
  settings.check = true;
  const int cores = std::stoi(words[1]);
  const int repeats = std::max(1, std::stoi(word(2, "5")));

  const cholesky::State problem = cholesky::generate(settings);
  ts::dense::cpu_blas();
  bench::QuietRun run({.cpus = cores, .devices = word(4, "none")});
  const ts::Index tile = cholesky::choose_tile(problem, run.runtime().machine());
  ts::dense::warm_up(run.runtime().machine(), problem.order(), tile);
  fmt::print("order {}, {} cores, tile {}, policy {}; {}\n", problem.order(), cores, tile,
             run.runtime().scheduler_name(),
             from_openblas<decltype(openblas_get_config)>("openblas_get_config")());

  const auto tessera = [&](cholesky::State& state) { cholesky::factorise_in_tiles(state, run); };
  const auto lapack = [&](cholesky::State& state) { factorise_with_lapack(state, cores); };
  std::vector<double> ours;
  std::vector<double> theirs;
  // The first round is not counted: it starts OpenBLAS's threads and touches its buffers.
  for (int round = 0; round <= repeats; ++round) {
    theirs.push_back(seconds_for(problem, lapack));
    ours.push_back(seconds_for(problem, tessera));
  }
  const double baseline = report("dpotrf", {theirs.begin() + 1, theirs.end()}, problem.order());
  const double median = report("tessera", {ours.begin() + 1, ours.end()}, problem.order());
  fmt::print("tessera is {:.2f} times as fast as dpotrf\n", baseline / median);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || argc > 6) {
    fmt::print(stderr, "{}", usage);
    return 2;
  }
  try {
    compare({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench-cholesky: {}\n", error.what());
    return 1;
  }
}
