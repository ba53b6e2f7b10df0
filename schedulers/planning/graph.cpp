#include "graph.hpp"

#include <algorithm>
#include <numeric>

namespace tessera::policies {

Links::Links(const Machine& machine, std::span<const Worker> workers) {
  std::vector<int> used;
  for (const Worker worker : workers) {
    const auto found = std::ranges::find(used, worker.memory());
    memory_of_.push_back(static_cast<int>(found - used.begin()));
    if (found == used.end()) used.push_back(worker.memory());
  }
  memories_ = static_cast<int>(used.size());

  std::vector<std::vector<Link>> leaving(machine.memories.size());
  for (const Link& link : machine.links) leaving[link.from].push_back(link);
  for (const int from : used) {
    const std::vector<Route> routes = routes_from(from, leaving);
    for (const int to : used) routes_.push_back(routes[to]);
  }
  find_means();
}

/// The routes of the fewest links, and of those the one through the first memory, which is a host.
std::vector<Links::Route> Links::routes_from(int source,
                                             const std::vector<std::vector<Link>>& leaving) {
  std::vector<Route> routes(leaving.size());
  std::vector<bool> reached(leaving.size());
  std::vector<int> queue{source};
  reached[source] = true;
  for (std::size_t next = 0; next < queue.size() && queue.size() < leaving.size(); ++next) {
    const Route so_far = routes[queue[next]];
    const auto known = std::ssize(queue);
    for (const Link& link : leaving[queue[next]]) {
      if (reached[link.to]) continue;
      reached[link.to] = true;
      routes[link.to] = {
          so_far.latency + link.latency,
          so_far.seconds_per_byte + (link.bytes_per_second > 0 ? 1 / link.bytes_per_second : 0)};
      queue.push_back(link.to);
    }
    std::sort(queue.begin() + known, queue.end());
  }
  return routes;
}

void Links::find_means() {
  std::vector<double> sharers(memories_);
  for (const int memory : memory_of_) ++sharers[memory];
  double pairs = 0;
  double latencies = 0;
  double speeds = 0;
  for (int from = 0; from < memories_; ++from) {
    for (int to = 0; to < memories_; ++to) {
      if (from == to) continue;
      const double weight = sharers[from] * sharers[to];
      const Route& route = routes_[from * memories_ + to];
      pairs += weight;
      latencies += weight * route.latency;
      speeds += route.seconds_per_byte > 0 ? weight / route.seconds_per_byte : never;
    }
  }
  if (pairs == 0) return;
  mean_ = {latencies / pairs, pairs / speeds};
  share_apart_ = pairs / (workers() * (workers() - 1.0));
}

Places::Places(std::span<const Task> tasks) : tasks_(tasks) {
  for (int place = 0; place < std::ssize(tasks); ++place) {
    const std::size_t slot = tasks[place].slot();
    if (slot >= by_slot_.size()) by_slot_.resize(slot + 1, none);
    by_slot_[slot] = place;
  }
}

Graph::Graph(std::span<const Task> tasks, std::vector<double> times, const Links& links)
    : links_(&links),
      workers_(links.workers()),
      times_(std::move(times)),
      first_predecessor_(tasks.size() + 1),
      first_successor_{0} {
  const Places places(tasks);
  for (int task = 0; task < std::ssize(tasks); ++task) {
    for (const Edge& edge : tasks[task].successors()) {
      const int next = places.of(edge.task);
      if (next <= task) continue;
      successors_.push_back({next, edge.bytes});
      ++first_predecessor_[next];
    }
    first_successor_.push_back(successors_.size());
  }
  // Each count becomes the end of its row, and moves back to the start as the row is filled.
  std::partial_sum(first_predecessor_.begin(), first_predecessor_.end(),
                   first_predecessor_.begin());
  predecessors_.resize(successors_.size());
  for (int task = size() - 1; task >= 0; --task) {
    for (const Arc& arc : successors(task))
      predecessors_[--first_predecessor_[arc.task]] = {task, arc.bytes};
  }
}

double Graph::mean(const std::vector<double>& table, int task) const {
  double sum = 0;
  int able = 0;
  for (int worker = 0; worker < workers_; ++worker) {
    if (time(task, worker) == never) continue;
    sum += table[cell(task, worker)];
    ++able;
  }
  return sum / std::max(able, 1);
}

std::vector<double> upward_ranks(const Graph& graph) {
  std::vector<double> ranks(graph.size());
  for (int task = graph.size() - 1; task >= 0; --task) {
    for (const Graph::Arc& arc : graph.successors(task))
      ranks[task] = std::max(ranks[task], graph.mean_time(arc) + ranks[arc.task]);
    ranks[task] += graph.mean_time(task);
  }
  return ranks;
}

std::vector<double> downward_ranks(const Graph& graph) {
  std::vector<double> ranks(graph.size());
  for (int task = 0; task < graph.size(); ++task) {
    const double finish = ranks[task] + graph.mean_time(task);
    for (const Graph::Arc& arc : graph.successors(task))
      ranks[arc.task] = std::max(ranks[arc.task], finish + graph.mean_time(arc));
  }
  return ranks;
}

}  // namespace tessera::policies
