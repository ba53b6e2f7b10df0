// Predict earliest finish time (Arabnejad and Barbosa, "List scheduling algorithm for heterogeneous
// systems by an optimistic cost table", IEEE TPDS 2014).
//
// The *optimistic cost* of a task on a worker is the time from its end to the end of the graph, if
// every later task got the worker that it liked. A task goes to where its finish plus that cost is
// least, and its rank is its mean cost.
#include <algorithm>

#include "planning/list_policy.hpp"
#include "policies.hpp"

namespace tessera::policies {

Advice peft_advice(const Graph& graph) {
  const Links& links = graph.links();
  std::vector<double> rank(graph.size());
  std::vector<double> cost(graph.cell(graph.size(), 0));
  std::vector<double> rest(graph.workers());  // From a task's start on, at best, in each memory.
  for (int task = graph.size() - 1; task >= 0; --task) {
    rank[task] = graph.mean(cost, task);
    std::ranges::fill(rest, never);
    for (int worker = 0; worker < graph.workers(); ++worker) {
      double& least = rest[links.memory(worker)];
      least = std::min(least, graph.time(task, worker) + cost[graph.cell(task, worker)]);
    }
    const double rest_anywhere = std::ranges::min(rest);
    for (const Graph::Arc& arc : graph.predecessors(task)) {
      const double moving = links.mean_time(arc.bytes) + rest_anywhere;
      for (int worker = 0; worker < graph.workers(); ++worker) {
        double& most = cost[graph.cell(arc.task, worker)];
        most = std::max(most, std::min(rest[links.memory(worker)], moving));
      }
    }
  }
  return {std::move(rank), std::move(cost)};
}

std::unique_ptr<Scheduler> make_peft() { return std::make_unique<ListPolicy>(peft_advice); }

}  // namespace tessera::policies
