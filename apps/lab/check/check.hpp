// The conformance suite's parts: machines, the graphs to run on them, trials, and shrinking.
#pragma once

#include <functional>
#include <string>
#include <tessera/simulation.hpp>
#include <vector>

#include "watch.hpp"

namespace tessera::lab {

// machines.cpp

struct TestMachine {
  enum class Sort { simulated, unequal, real, real_gpu };

  std::string name{};
  std::string description{};
  Sort sort = Sort::simulated;
  int cpus = 0;
  int gpus = 0;  ///< With `Sort::real` they are stand-ins, which need no hardware.

  [[nodiscard]] bool is_simulated() const {
    return sort == Sort::simulated || sort == Sort::unequal;
  }
};

const std::vector<TestMachine>& test_machines();
const TestMachine& test_machine(const std::string& name);

/// Without the kinds and places that the machine does not have.
TaskGraph fitted_to(const TestMachine& machine, TaskGraph graph);

/// In this process, and with no watch. Throws if the schedule is not valid.
Simulation simulate_on(const TestMachine& machine, TaskGraph graph, const std::string& scheduler);

/// Runs the graph in a child process. See `watch` for `patience`.
Verdict try_policy(const Policy& policy, const TestMachine& machine, const TaskGraph& graph,
                   double patience);

// real_run.cpp

/// Runs the graph as a program: with no times known, again, and then as a replay. Returns false if
/// the machine needs a GPU and there is none.
bool run_for_real(const TestMachine& machine, const TaskGraph& graph, Watch& watch);

// cases.cpp

/// From the smallest to the largest. Each is named after what it tries.
std::vector<TaskGraph> test_graphs();

struct Workload {
  std::string name{};
  std::string description{};
  const TestMachine* machine = nullptr;
  TaskGraph graph{};
};

/// What the score is made of.
std::vector<Workload> workloads();

/// A line for each task.
std::vector<std::string> describe_tasks(const TaskGraph& graph);

// shrink.cpp

/// Takes away tasks, edges, uses and hints for as long as `still_fails` says that it may.
TaskGraph shrink(TaskGraph graph, const std::function<bool(const TaskGraph&)>& still_fails);

}  // namespace tessera::lab
