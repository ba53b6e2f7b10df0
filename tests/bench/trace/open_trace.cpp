// Times the reader and the analysis: `open_trace FILE [TASKS]`. With TASKS, it first makes FILE by
// running the stencil shape, whose tasks have four uses each.
#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>
#include <tessera/driver.hpp>
#include <tessera/tessera.hpp>

#include "analysis.hpp"

namespace ts = tessera;

namespace {

void run_stencil(const std::string& path, std::size_t tasks) {
  constexpr std::size_t columns = 64;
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
  if (argc != 2 && argc != 3) throw ts::Error("usage: open_trace FILE [TASKS]");
  if (argc == 3) run_stencil(argv[1], std::stoul(argv[2]));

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
