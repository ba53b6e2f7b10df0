// Times the viewer: `view_trace FILE`. `open_trace FILE TASKS` makes a large trace.
//
// Frames are 1440 by 900 and are drawn into memory by one core, as they are without a GPU.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "viewer.hpp"

namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

/// Every frame shows another part of the run, so none finds its tasks in the cache.
void time_frames(tessera::viewer::Viewer& viewer, double length) {
  constexpr int frames = 41;
  tessera::viewer::Scene& scene = viewer.workspace()->scene;
  const auto whole = scene.whole();
  std::vector<double> times;
  for (int i = 0; i < frames; ++i) {
    const double from = whole.from + (whole.length() - length) * i / frames;
    scene.show({from, from + length});
    const auto start = Clock::now();
    viewer.frame();
    times.push_back(milliseconds_since(start));
    std::this_thread::sleep_until(start + std::chrono::milliseconds(16));
  }
  std::ranges::sort(times);
  fmt::print("{:>10} in view: a frame takes {:.1f} ms, and at most {:.1f}\n",
             tessera::viewer::duration(static_cast<std::int64_t>(length)), times[frames / 2],
             times.back());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tessera::Error("usage: view_trace FILE");
  const auto start = Clock::now();
  tessera::viewer::Viewer viewer({.traces = {argv[1]}, .png = "never written"});
  tessera::viewer::Scene& scene = viewer.workspace()->scene;
  const double tasks = scene.run().trace.task_count();
  const auto report = [&](const char* what) {
    fmt::print("{} after {:.2f} s, with a peak of {:.0f} bytes a task\n", what,
               milliseconds_since(start) / 1e3, peak_bytes() / tasks);
  };
  viewer.frame();
  report("first frame");
  viewer.settle();
  report("analysed");
  for (int halvings = 0; halvings < 60; halvings += 3) {
    const double length = scene.whole().length() / static_cast<double>(1L << halvings);
    if (length > 20) time_frames(viewer, length);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "view_trace: {}\n", error.what());
  return 1;
}
