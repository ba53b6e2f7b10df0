// Times a dense app beside a routine of threaded OpenBLAS. Both use the same library, the same
// matrices and the same layout in memory, take turns, and have their results checked.
#include <cblas.h>
#include <fmt/format.h>
#include <lapacke.h>

#include <algorithm>
#include <any>
#include <cholesky/cholesky.hpp>
#include <chrono>
#include <matmul/matmul.hpp>
#include <thread>

#include "bench/harness/quiet_run.hpp"

namespace {

namespace apps = tessera::apps;
using tessera::dense::narrow;

template <class Function>
Function* from_openblas(const char* symbol) {
  return tessera::kit::module_function<Function>("openblas", symbol);
}

struct Peer {
  const char* name;
  std::function<void(std::any& state)> run;
};

double seconds_for(const tessera::kit::App& app, const std::any& problem, const auto& run) {
  std::any state = problem;
  // OpenBLAS's threads spin for a while after a call, and would slow whatever runs next.
  std::this_thread::sleep_for(std::chrono::milliseconds{300});
  const auto start = std::chrono::steady_clock::now();
  run(state);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (const auto difference = app.residual(state, problem)) throw tessera::Error(*difference);
  return taken.count();
}

/// Prints a row, and returns the median. The first round is not counted: it starts OpenBLAS's
/// threads and touches its buffers.
double report(const char* name, std::vector<double> seconds) {
  seconds.erase(seconds.begin());
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  fmt::print("{:8} {:10.5f} s ({:.5f} to {:.5f})\n", name, median, seconds.front(), seconds.back());
  return median;
}

/// `words` are SIZE CORES [REPEATS [TILE [DEVICES]]].
void compare(const tessera::kit::App& app, const Peer& peer,
             const std::vector<std::string>& words) {
  const auto word = [&](std::size_t i, const char* preset) {
    return i < words.size() ? words[i] : preset;
  };
  tessera::kit::Settings settings(app.options);
  settings.set("size", words[0]);
  if (word(3, "0") != "0") settings.set("tile", words[3]);
  settings.check = true;
  const int cores = std::stoi(words[1]);
  const int repeats = std::max(1, std::stoi(word(2, "5")));

  const std::any problem = app.generate(settings);
  tessera::dense::cpu_blas();
  bench::QuietRun run({.cpus = cores, .devices = word(4, "none")});
  app.variants.front().warm_up(problem, run.runtime());
  fmt::print("{} of size {}, {} cores, policy {}; {}\n", app.name, words[0], cores,
             run.runtime().scheduler_name(),
             from_openblas<decltype(openblas_get_config)>("openblas_get_config")());

  const auto set_threads =
      from_openblas<decltype(openblas_set_num_threads)>("openblas_set_num_threads");
  const auto threaded = [&](std::any& state) {
    set_threads(cores);
    peer.run(state);
    set_threads(1);
  };
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int round = 0; round <= repeats; ++round) {
    theirs.push_back(seconds_for(app, problem, threaded));
    ours.push_back(
        seconds_for(app, problem, [&](std::any& state) { app.variants.front().run(state, run); }));
  }
  const double baseline = report(peer.name, theirs);
  const double median = report("tessera", ours);
  fmt::print("tessera is {:.2f} times as fast as {}\n", baseline / median, peer.name);
}

void dpotrf(std::any& held) {
  auto& state = std::any_cast<apps::cholesky::State&>(held);
  const tessera::dense::View a = state.matrix.view();
  const int info = from_openblas<decltype(LAPACKE_dpotrf_work)>("LAPACKE_dpotrf_work")(
      LAPACK_COL_MAJOR, 'L', narrow(a.rows()), a.data(), narrow(a.ld()));
  if (info != 0) apps::cholesky::fail_at_pivot(state, info - 1);
}

void dgemm(std::any& held) {
  auto& state = std::any_cast<apps::matmul::State&>(held);
  tessera::dense::cpu_blas().multiply(state.a->view(), state.b->view(), state.c.view(), 0);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string app = argc > 1 ? argv[1] : "";
  if (argc < 4 || argc > 7 || (app != "cholesky" && app != "matmul")) {
    fmt::print(stderr,
               "usage: bench-dense cholesky|matmul SIZE CORES [REPEATS [TILE [DEVICES]]]\n"
               "The defaults are 5 repeats, the app's own tile (0), and devices \"none\".\n");
    return 2;
  }
  try {
    const std::vector<std::string> words(argv + 2, argv + argc);
    if (app == "cholesky") compare(apps::cholesky::app(), {"dpotrf", dpotrf}, words);
    if (app == "matmul") compare(apps::matmul::app(), {"dgemm", dgemm}, words);
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench-dense: {}\n", error.what());
    return 1;
  }
}
