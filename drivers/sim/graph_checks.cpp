// Refuses a graph whose figures or references cannot be. Cycles are found in dag.cpp.
#include <fmt/core.h>

#include <algorithm>

#include "dag.hpp"

namespace tessera::sim {
namespace {

constexpr std::size_t most_items = std::size_t{1} << 30U;
// Sums of figures below this stay finite.
constexpr double largest_figure = 1e100;

bool is_sound(double figure) { return figure >= 0 && figure <= largest_figure; }

[[noreturn]] void refuse_figure(const std::string& owner, std::string_view what, double figure) {
  throw Error(fmt::format("{} has {} {}: {}", owner, figure < 0 ? "a negative" : "an impossible",
                          what, figure));
}

void check_task(const TaskGraph& graph, Id id) {
  const TaskGraph::Task& task = graph.tasks[id];
  if (task.name >= graph.names.size() || (task.kernel != none && task.kernel >= graph.names.size()))
    throw Error(fmt::format("task {} has a name or kernel that is not among the graph's", id));
  const auto owner = [&] { return fmt::format("task '{}'", graph.name_of(id)); };
  const auto check = [&](double figure, std::string_view what) {
    if (!is_sound(figure)) refuse_figure(owner(), what, figure);
  };
  check(task.cost.value_or(0), "cost");
  check(task.work, "amount of work");
  check(task.surprise, "surprise");
  check(task.submitted, "time of submission");
  check(std::min(task.after_children, 1 - task.after_children), "share of time after its children");
  const std::size_t workers = graph.workers();
  for (std::size_t worker = 0; worker < workers; ++worker) {
    const double cost = graph.worker_costs[id * workers + worker];
    if (!is_sound(cost)) refuse_figure(owner(), fmt::format("cost on worker {}", worker), cost);
  }
  if (!task.cost && task.kernel == none && workers == 0) throw Error(owner() + " has no cost");
  if (task.parent != none && task.parent >= id) throw Error(owner() + " comes before its parent");
  if (task.rank < 0 || task.rank >= graph.ranks ||
      (task.parent != none && graph.tasks[task.parent].rank != task.rank))
    throw Error(owner() + " is on a rank that the graph lacks, or not on its parent's");
  if (std::size_t{task.first_use} + task.use_count > graph.uses.size())
    throw Error(owner() + " has uses that are not among the graph's");
}

void check_edge(const TaskGraph& graph, const TaskGraph::Edge& edge) {
  if (std::max(edge.from, edge.to) >= graph.tasks.size()) {
    throw Error(fmt::format("an edge joins tasks {} and {}, but there are only {}", edge.from,
                            edge.to, graph.tasks.size()));
  }
  const auto owner = [&] {
    return fmt::format("the edge from '{}' to '{}'", graph.name_of(edge.from),
                       graph.name_of(edge.to));
  };
  if (!is_sound(edge.cost)) refuse_figure(owner(), "cost", edge.cost);
  if (!is_sound(edge.bytes)) refuse_figure(owner(), "size", edge.bytes);
  if (graph.tasks[edge.from].parent != graph.tasks[edge.to].parent)
    throw Error(owner() + " joins tasks with different parents");
}

void check_message(const TaskGraph& graph, const TaskGraph::Message& message) {
  const auto is_rank = [&](int rank) { return rank >= 0 && rank < graph.ranks; };
  const auto are_tasks_on = [&](const std::vector<Id>& tasks, int rank) {
    return std::ranges::is_sorted(tasks) && std::ranges::all_of(tasks, [&](Id task) {
             return task < graph.tasks.size() && graph.tasks[task].parent == none &&
                    graph.tasks[task].rank == rank;
           });
  };
  if (!is_sound(message.bytes)) refuse_figure("a message", "size", message.bytes);
  if (!is_rank(message.from) || !is_rank(message.to) || message.data >= graph.data.size() ||
      !are_tasks_on(message.senders, message.from) ||
      !are_tasks_on(message.receivers, message.to) || message.receivers.empty() ||
      (!message.senders.empty() && message.senders.back() >= message.receivers.front())) {
    throw Error(
        "a message needs data of the graph's, and goes from tasks of the program on one rank to at "
        "least one later task on another, all listed in order");
  }
}

}  // namespace

void check_figures(const TaskGraph& graph) {
  if (graph.tasks.size() + graph.edges.size() + graph.uses.size() + graph.data.size() > most_items)
    throw Error(fmt::format("the graph has over {} tasks, edges and uses of data", most_items));
  if (graph.worker_costs.size() != graph.tasks.size() * graph.workers())
    throw Error("the graph's tasks do not all have a cost for each worker");
  for (Id task = 0; task < graph.tasks.size(); ++task) check_task(graph, task);
  for (const TaskGraph::Edge& edge : graph.edges) check_edge(graph, edge);
  for (const TaskGraph::Message& message : graph.messages) check_message(graph, message);
  if (graph.ranks > 1 && !graph.edges.empty())
    throw Error("a graph of several ranks has messages in place of edges");
  const auto check_uses = [&](const std::vector<TaskGraph::Use>& uses) {
    for (const TaskGraph::Use& use : uses) {
      if (use.data >= graph.data.size())
        throw Error(fmt::format("data {} is used, but is not among the graph's", use.data));
    }
  };
  check_uses(graph.uses);
  for (const TaskGraph::Hold& hold : graph.holds) {
    check_uses(hold.uses);
    if (!is_sound(hold.at)) refuse_figure("a hold", "time", hold.at);
  }
  if (!std::ranges::is_sorted(graph.holds, {}, &TaskGraph::Hold::before))
    throw Error("the graph's holds are out of order");
  for (const TaskGraph::Data& data : graph.data) {
    if (data.store != none && data.store >= graph.stores.size())
      throw Error(fmt::format("store {} is used, but is not among the graph's", data.store));
  }
  for (const TaskGraph::Store& store : graph.stores) {
    if (std::min({store.tile.x, store.tile.y, store.tile.z}) < 1)
      throw Error(fmt::format("the tiles of '{}' are empty", store.name));
  }
}

}  // namespace tessera::sim
