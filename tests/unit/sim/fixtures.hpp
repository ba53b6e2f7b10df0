// Small graphs and platforms whose schedules can be worked out by hand.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <initializer_list>
#include <tessera/simulation.hpp>

namespace tessera::testing {

using Id = TaskGraph::Id;
using Use = TaskGraph::Use;

/// Tasks t0, t1, ... with these costs.
inline TaskGraph tasks_of(std::initializer_list<double> costs,
                          std::vector<TaskGraph::Edge> edges = {}) {
  TaskGraph graph;
  for (const double cost : costs)
    graph.add_task(
        {.name = graph.add_name("t" + std::to_string(graph.tasks.size())), .cost = cost});
  graph.edges = std::move(edges);
  return graph;
}

/// A task of the kernel "k", which takes 10 on a core of `mixed` and 1 on a device.
inline Id add_kernel(TaskGraph& graph, std::uint32_t kinds, std::initializer_list<Use> uses) {
  const Id name = graph.add_name("k");
  const Id task = graph.add_task({.name = name, .kernel = name, .kinds = kinds});
  for (const Use& use : uses) graph.add_use(use.data, use.mode, use.strip);
  return task;
}

inline constexpr std::uint32_t on_cores = CpuBackend::kind.bit();
inline constexpr std::uint32_t on_devices = CudaBackend::kind.bit();

/// Each device has a memory of `room` bytes, and links to the host that carry 100 bytes a second.
inline Platform mixed(int cores, int devices, std::size_t room = 0, int streams = 1) {
  Platform platform = Platform::equal_workers(cores);
  platform.equal = false;
  for (int device = 1; device <= devices; ++device) {
    const std::string name = "cuda" + std::to_string(device - 1);
    platform.workers.push_back({.index = cores + device - 1,
                                .name = name,
                                .kind = cuda,
                                .memory = device,
                                .streams = streams});
    platform.memories.push_back({name, room});
    platform.links.push_back({0, device, 100, 0});
    platform.links.push_back({device, 0, 100, 0});
  }
  platform.times = {{"k", "cpu", 0, 10}, {"k", "cuda", 0, 1}};
  return platform;
}

/// Oldest first.
class Fifo : public Scheduler {
 public:
  explicit Fifo(Traits traits = {}) : traits_(std::move(traits)) {}
  [[nodiscard]] Traits traits() const override { return traits_; }
  void push(Task task) override { ready.push_back(task); }
  std::optional<Task> pop(Worker worker) override {
    const auto found = std::ranges::find_if(ready, [&](Task task) { return worker.can_run(task); });
    if (found == ready.end()) return std::nullopt;
    const Task task = *found;
    ready.erase(found);
    return task;
  }

  std::deque<Task> ready;

 private:
  Traits traits_;
};

/// Simulates, and expects a valid schedule.
inline Simulation checked(const TaskGraph& graph, const Platform& platform,
                          const SimulationOptions& options) {
  Simulation result = simulate(graph, platform, options);
  EXPECT_EQ(find_violation(graph, platform, result), std::nullopt) << options.scheduler;
  return result;
}

inline Simulation in_order(const TaskGraph& graph, const Platform& platform, Traits traits = {},
                           SimulationOptions options = {}) {
  Fifo fifo(std::move(traits));
  options.policy = &fifo;
  return checked(graph, platform, options);
}

inline std::vector<double> starts(const Simulation& result) {
  std::vector<double> times;
  times.reserve(result.runs.size());
  for (const Simulation::Run& run : result.runs) times.push_back(run.start);
  return times;
}

/// The message of the error that the action throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace tessera::testing
