#include "schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <tuple>

#include "timeline.hpp"

namespace tessera::policies {
namespace {

/// The order of a list schedule.
std::vector<int> in_order_of_rank(const Graph& graph, const std::vector<double>& rank) {
  // Ranks that are equal on paper differ in their last bits here, so those are rounded off.
  double highest = std::numeric_limits<double>::min();
  for (const double value : rank) highest = std::max(highest, value);
  std::priority_queue<std::pair<double, int>> ready;
  const auto add = [&](int task) { ready.emplace(std::round(rank[task] / highest * 1e10), -task); };

  std::vector<std::size_t> unmet(graph.size());
  for (int task = 0; task < graph.size(); ++task) {
    unmet[task] = graph.predecessors(task).size();
    if (unmet[task] == 0) add(task);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(-ready.top().second);
    ready.pop();
    for (const Graph::Arc& arc : graph.successors(order.back())) {
      if (--unmet[arc.task] == 0) add(arc.task);
    }
  }
  return order;
}

double shortest_time(const Graph& graph) {
  double shortest = never;
  for (int task = 0; task < graph.size(); ++task) {
    for (int worker = 0; worker < graph.workers(); ++worker)
      shortest = std::min(shortest, graph.time(task, worker));
  }
  return shortest;
}

}  // namespace

Schedule list_schedule(const Graph& graph, const Advice& advice) {
  Schedule schedule(graph.size());
  std::vector<Timeline> timelines(graph.workers(), Timeline(shortest_time(graph)));
  std::vector<double> ready(graph.workers());
  for (const int task : in_order_of_rank(graph, advice.rank)) {
    std::ranges::fill(ready, 0);
    for (const Graph::Arc& arc : graph.predecessors(task)) {
      const Placement before = schedule[arc.task];
      for (int worker = 0; worker < graph.workers(); ++worker) {
        ready[worker] = std::max(
            ready[worker], before.finish + graph.links().time(before.worker, worker, arc.bytes));
      }
    }
    Placement& best = schedule[task];
    double least = never;
    for (int worker = 0; worker < graph.workers(); ++worker) {
      const double time = graph.time(task, worker);
      const double penalty = advice.penalty.empty() ? 0 : advice.penalty[graph.cell(task, worker)];
      if (ready[worker] + time + penalty >= least) continue;
      const double start = timelines[worker].first_fit(ready[worker], time);
      if (start + time + penalty >= least) continue;
      least = start + time + penalty;
      best = {worker, start, start + time};
    }
    if (least == never) throw Error("the tasks' times are too large to add up");
    timelines[best.worker].occupy(best.start, graph.time(task, best.worker));
  }
  return schedule;
}

double makespan(const Schedule& schedule) {
  double last = 0;
  for (const Placement& placement : schedule) last = std::max(last, placement.finish);
  return last;
}

std::vector<int> in_order_of_time(const Schedule& schedule) {
  std::vector<int> order(schedule.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int task) {
    return std::tuple(schedule[task].start, schedule[task].finish, task);
  });
  return order;
}

}  // namespace tessera::policies
