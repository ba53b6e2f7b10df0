// Times the reader and the analysis: `open_trace FILE`. `open_trace FILE TASKS [SHAPE]` makes FILE:
//   stencil    a run of tasks with four uses each
//   scattered  the same graph, with made-up times and its tasks dealt at random to 64 workers
//   tree       a run of tasks that each submit two and wait for them
//   values     the same, with a value for each task's result
#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>
#include <random>
#include <tessera/driver.hpp>
#include <tessera/tessera.hpp>

#include "analysis.hpp"
#include "trace_writer.hpp"

namespace ts = tessera;

namespace {

constexpr std::size_t columns = 64;

void run_stencil(const std::string& path, std::size_t tasks) {
  ts::Runtime rt({.devices = "none", .trace = path});
  std::vector<ts::Value<unsigned>> cells(2 * columns);
  for (auto& cell : cells) cell = rt.value<unsigned>();
  for (std::size_t i = 0; i < tasks; ++i) {
    const auto old = [&](std::size_t x) {
      return ts::read(cells[(i / columns + 1) % 2 * columns + x % columns]);
    };
    rt.submit(
        "step",
        [](unsigned& cell, unsigned left, unsigned middle, unsigned right) {
          cell = left + middle + right + 1;
        },
        ts::write(cells[i % (2 * columns)]), old(i + columns - 1), old(i), old(i + 1));
  }
}

void write_scattered(const std::string& path, std::size_t tasks) {
  constexpr int workers = 64;
  std::vector<ts::WorkerInfo> infos(workers);
  ts::Machine machine{.memories = {{"host", std::size_t{1} << 34U}}};
  for (int i = 0; i < workers; ++i) {
    infos[i] = {.index = i, .name = fmt::format("cpu{}", i)};
    machine.workers.emplace_back(infos[i]);
  }
  ts::detail::TraceWriter writer(path, machine, "random", 0, workers);
  std::vector<std::int64_t> free(workers);
  std::vector<std::int64_t> ended(2 * columns);
  std::minstd_rand random(1);
  for (std::size_t i = 0; i < tasks; ++i) {
    const auto old = [&](std::size_t x) {
      return ts::detail::TracedUse{(i / columns + 1) % 2 * columns + x % columns, 0, ts::Mode::read,
                                   false};
    };
    const std::array<ts::detail::TracedUse, 4> uses{
        {{i % (2 * columns), 0, ts::Mode::write, false}, old(i + columns - 1), old(i), old(i + 1)}};
    const auto worker = static_cast<int>(random() % workers);
    std::int64_t started = free[worker];
    for (const auto& use : uses) started = std::max(started, ended[use.store]);
    free[worker] = ended[uses[0].store] =
        started + 5000 + static_cast<std::int64_t>(random() % 5000);
    writer.lane(worker).add({.name = "step",
                             .sequence = i,
                             .worker = worker,
                             .submitted = static_cast<std::int64_t>(i) * 100,
                             .started = started,
                             .ended = free[worker],
                             .uses = uses});
  }
  writer.finish(0);
}

/// Submits `tasks` tasks, counting their descendants.
void grow_tree(ts::Runtime& rt, std::size_t tasks, bool with_values) {
  if (tasks == 0) return;
  for (const std::size_t part : {tasks - tasks / 2, tasks / 2}) {
    if (part == 0) continue;
    if (with_values) {
      rt.submit(
          "branch", [&rt, part](std::size_t& count) { grow_tree(rt, count = part - 1, true); },
          ts::overwrite(rt.value<std::size_t>()));
    } else {
      rt.submit("branch", [&rt, part] { grow_tree(rt, part - 1, false); });
    }
  }
  rt.wait();
}

void make(const std::string& path, std::size_t tasks, std::string_view shape) {
  if (shape == "stencil") {
    run_stencil(path, tasks);
  } else if (shape == "scattered") {
    write_scattered(path, tasks);
  } else if (shape == "tree" || shape == "values") {
    ts::Runtime rt({.devices = "none", .trace = path});
    grow_tree(rt, tasks, shape == "values");
  } else {
    throw ts::Error("the shapes are stencil, scattered, tree and values");
  }
}

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

double seconds_since(std::int64_t start) {
  return static_cast<double>(ts::clock_now() - start) / 1e9;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 4) throw ts::Error("usage: open_trace FILE [TASKS [SHAPE]]");
  if (argc > 2) {
    make(argv[1], std::stoul(argv[2]), argc > 3 ? argv[3] : "stencil");
    return 0;
  }

  std::int64_t start = ts::clock_now();
  const ts::Trace trace(argv[1]);
  const double tasks = trace.task_count();
  fmt::print("{} tasks, {:.1f} bytes each in the file\n", trace.task_count(),
             static_cast<double>(std::filesystem::file_size(argv[1])) / tasks);
  fmt::print("opened in {:.2f} s, with a peak of {:.0f} bytes a task\n", seconds_since(start),
             peak_bytes() / tasks);
  start = ts::clock_now();
  ts::analysis::analyse(trace);
  fmt::print("analysed in {:.2f} s, with a peak of {:.0f} bytes a task\n", seconds_since(start),
             peak_bytes() / tasks);
} catch (const std::exception& error) {
  fmt::print(stderr, "open_trace: {}\n", error.what());
  return 1;
}
