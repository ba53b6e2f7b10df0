// Critical path on a processor (Topcuoglu, Hariri and Wu, "Performance-effective and low-complexity
// task scheduling for heterogeneous computing", IEEE TPDS 2002).
//
// A task's rank is the longest path through it. The longest path of all stays on the one worker
// that runs it fastest, and every other task goes to where it finishes first.
#include <algorithm>

#include "planning/list_policy.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

std::vector<int> critical_path(const Graph& graph, const std::vector<double>& upward) {
  if (graph.size() == 0) return {};
  std::vector<int> path{static_cast<int>(std::ranges::max_element(upward) - upward.begin())};
  const auto rest = [&](const Graph::Arc& arc) { return graph.mean_time(arc) + upward[arc.task]; };
  while (!graph.successors(path.back()).empty())
    path.push_back(std::ranges::max(graph.successors(path.back()), {}, rest).task);
  return path;
}

/// Of the workers that can run the most of the path, the one that takes the least time.
int best_worker_for(const Graph& graph, const std::vector<int>& path) {
  std::vector<std::pair<int, double>> left_out_and_time(graph.workers());
  for (const int task : path) {
    for (int worker = 0; worker < graph.workers(); ++worker) {
      auto& [left_out, time] = left_out_and_time[worker];
      if (graph.time(task, worker) == never) {
        ++left_out;
      } else {
        time += graph.time(task, worker);
      }
    }
  }
  return static_cast<int>(std::ranges::min_element(left_out_and_time) - left_out_and_time.begin());
}

}  // namespace

Advice cpop_advice(const Graph& graph) {
  const std::vector<double> upward = upward_ranks(graph);
  Advice advice{downward_ranks(graph), std::vector<double>(graph.cell(graph.size(), 0))};
  for (int task = 0; task < graph.size(); ++task) advice.rank[task] += upward[task];

  const std::vector<int> path = critical_path(graph, upward);
  const int chosen = best_worker_for(graph, path);
  for (const int task : path) {
    if (graph.time(task, chosen) == never) continue;
    for (int worker = 0; worker < graph.workers(); ++worker)
      advice.penalty[graph.cell(task, worker)] = worker == chosen ? 0 : never;
  }
  return advice;
}

std::unique_ptr<Scheduler> make_cpop() { return std::make_unique<ListPolicy>(cpop_advice); }

}  // namespace tessera::policies
