// Places a graph's tasks on ranks, and works out the messages, as core/ranks/planner.hpp does.
#include <fmt/core.h>

#include <cmath>
#include <unordered_map>

#include "dag.hpp"
#include "spread.hpp"  // The runtime's own rules for owners.

namespace tessera {
namespace sim {
namespace {

using OwnerOf = std::function<int(const TaskGraph::Store&, const TilePosition&)>;

detail::OwnerMap owners_of(const TaskGraph::Store& store, Index3 tiles, int ranks,
                           Ownership ownership) {
  using Rule = detail::OwnerMap::Rule;
  if (ownership == Ownership::usual)
    ownership = store.what == "matrix" ? Ownership::cyclic : Ownership::slabs;
  if (ownership == Ownership::slabs) return {Rule::runs, tiles, {ranks, 1, 1}};
  auto rows = static_cast<Index>(std::sqrt(ranks));
  while (ranks % rows != 0) --rows;
  if (tiles.y == 1) rows = ranks;
  return {
      ownership == Ownership::boxes ? Rule::boxes : Rule::cyclic, tiles, {rows, ranks / rows, 1}};
}

/// By datum. What is one tile goes to the ranks in turn.
std::vector<int> find_owners(const TaskGraph& graph, int ranks, const OwnerOf& owner_of) {
  std::vector<int> owners;
  owners.reserve(graph.data.size());
  for (Id datum = 0; datum < graph.data.size(); ++datum) {
    const TaskGraph::Data& data = graph.data[datum];
    owners.push_back(static_cast<int>((data.store != none ? data.store : datum) % ranks));
    if (data.store == none) continue;
    const TaskGraph::Store& store = graph.stores[data.store];
    const TilePosition tile = tile_of(graph, datum);
    if (tile.count.volume() > 1) owners.back() = owner_of(store, tile);
    if (owners.back() < 0 || owners.back() >= ranks)
      throw Error(fmt::format("a tile cannot go to rank {} of {}", owners.back(), ranks));
  }
  return owners;
}

class Planner {
 public:
  Planner(TaskGraph& graph, std::vector<int> owners)
      : graph_(graph), owners_(std::move(owners)), contents_(owners_.size()) {}

  void plan(Id task) {
    TaskGraph::Task& given = graph_.tasks[task];
    given.worker = -1;
    given.rank = given.parent != none ? graph_.tasks[given.parent].rank : runner(task);
    if (given.parent != none) return;
    for (const TaskGraph::Use& use : graph_.uses_of(task))
      if (is_read(use.mode)) bring(use, task);
    for (const TaskGraph::Use& use : graph_.uses_of(task)) {
      if (!is_written(use.mode)) continue;
      Contents& contents = contents_[use.data];
      const bool joins_in =
          use.mode == Mode::commute && contents.commuting && holder(use.data) == given.rank;
      if (!joins_in) contents.writers.clear();
      contents.writers.push_back(task);
      contents.commuting = use.mode == Mode::commute;
      contents.copies.clear();
    }
  }

 private:
  struct Contents {
    std::vector<Id> writers;  // All on one rank.
    bool commuting = false;
    std::vector<Id> copies;  // The messages that have brought all of it to other ranks.
  };

  [[nodiscard]] int runner(Id task) const {
    Id largest = none;
    for (const TaskGraph::Use& use : graph_.uses_of(task)) {
      if (is_written(use.mode) &&
          (largest == none || graph_.data[use.data].bytes > graph_.data[largest].bytes))
        largest = use.data;
    }
    return largest == none ? 0 : owners_[largest];
  }

  [[nodiscard]] int holder(Id datum) const {
    const std::vector<Id>& writers = contents_[datum].writers;
    return writers.empty() ? owners_[datum] : graph_.tasks[writers.back()].rank;
  }

  void bring(const TaskGraph::Use& use, Id task) {
    const int to = graph_.tasks[task].rank;
    if (holder(use.data) == to) return;
    Contents& contents = contents_[use.data];
    for (const Id copy : contents.copies) {
      if (graph_.messages[copy].to == to) return graph_.messages[copy].receivers.push_back(task);
    }
    if (!use.strip) contents.copies.push_back(static_cast<Id>(graph_.messages.size()));
    const double bytes = use.strip ? strip_bytes(graph_, use.data)
                                   : static_cast<double>(graph_.data[use.data].bytes);
    graph_.messages.push_back({use.data, holder(use.data), to, bytes, contents.writers, {task}});
  }

  TaskGraph& graph_;
  std::vector<int> owners_;
  std::vector<Contents> contents_;
};

}  // namespace

void give_ranks_their_copies(TaskGraph& graph) {
  std::vector<int> keeper(graph.data.size(), -1);
  for (Id task = 0; task < graph.tasks.size(); ++task) {
    for (const TaskGraph::Use& use : graph.uses_of(task))
      if (is_written(use.mode) || keeper[use.data] < 0) keeper[use.data] = graph.tasks[task].rank;
  }
  std::unordered_map<std::uint64_t, Id> copies;
  for (const TaskGraph::Task& task : graph.tasks) {
    for (TaskGraph::Use& use : std::span(graph.uses).subspan(task.first_use, task.use_count)) {
      if (keeper[use.data] == task.rank) continue;
      const auto [copy, is_new] =
          copies.try_emplace(std::uint64_t{use.data} * graph.ranks + task.rank, graph.data.size());
      if (is_new) graph.data.push_back(graph.data[use.data]);
      use.data = copy->second;
    }
  }
}

}  // namespace sim

namespace {

TaskGraph spread(TaskGraph graph, int ranks, const sim::OwnerOf& owner_of) {
  if (ranks < 1) throw Error(fmt::format("a graph cannot be spread over {} ranks", ranks));
  if (graph.ranks != 1)
    throw Error(fmt::format("the graph is on {} ranks already. Only a graph of one can be spread",
                            graph.ranks));
  if (!graph.edges.empty() || graph.workers() != 0)
    throw Error(
        "only a graph whose tasks use tiles can be spread over ranks, as a trace or a tiled "
        "generator's");
  sim::check_figures(graph);
  graph.ranks = ranks;
  sim::Planner planner(graph, sim::find_owners(graph, ranks, owner_of));
  for (sim::Id task = 0; task < graph.tasks.size(); ++task) planner.plan(task);
  sim::give_ranks_their_copies(graph);
  return graph;
}

}  // namespace

TaskGraph spread_over_ranks(TaskGraph graph, int ranks, Ownership ownership) {
  return spread(std::move(graph), ranks, [&](const auto& store, const TilePosition& tile) {
    return sim::owners_of(store, tile.count, ranks, ownership).of(tile.index);
  });
}

TaskGraph spread_over_ranks(TaskGraph graph, int ranks, const Mapping& owner) {
  return spread(std::move(graph), ranks, [&](const auto& /*store*/, const TilePosition& tile) {
    return owner(tile, ranks);
  });
}

}  // namespace tessera
