// A graph's dependencies, listed and inferred alike, as arrays that are quick to walk.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <tessera/simulation.hpp>
#include <vector>

namespace tessera::sim {

using Id = TaskGraph::Id;
inline constexpr Id none = TaskGraph::none;
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Lists, one after another in one array.
template <class T>
struct Lists {
  std::vector<Id> starts;
  std::vector<T> items;

  /// `each(add)` calls `add(list, item)` for every item, the same both times that it is called.
  void fill(std::size_t lists, auto each) {
    starts.assign(lists + 2, 0);
    each([&](Id list, const T& /*item*/) { ++starts[list + 2]; });
    for (std::size_t list = 2; list < starts.size(); ++list) starts[list] += starts[list - 1];
    items.resize(starts.back());
    each([&](Id list, const T& item) { items[starts[list + 1]++] = item; });
  }
  std::span<const T> operator[](Id list) const {
    return {items.data() + starts[list], items.data() + starts[list + 1]};
  }
};

/// The *nodes* are the tasks, then the program's holds, then the messages, then the joins, which
/// keep n readers before m commuting writers down to n + m arcs. A *datum* is one of the graph's,
/// or else what an edge carries: edge e is datum `graph.data.size() + e`.
class Dag {
 public:
  /// Two nodes have an arc for each reason why one follows the other.
  struct Arc {
    Id node;
    Id datum;  ///< What the later node reads of the earlier, or `none`.
  };

  /// Throws as `TaskGraph::validate` does.
  explicit Dag(const TaskGraph& source);

  const TaskGraph& graph;
  Id tasks;
  Id nodes;
  Lists<Arc> predecessors;
  Lists<Arc> successors;
  /// A task's children, or for `program()` the program's tasks. Each follows its predecessors.
  Lists<Id> children;
  std::vector<Id> sequence;  ///< A task's place among its siblings.
  bool has_edge_costs = false;
  bool has_edge_bytes = false;

  [[nodiscard]] Id program() const { return tasks; }
  [[nodiscard]] Id scope_of(Id task) const {
    return graph.tasks[task].parent == none ? program() : graph.tasks[task].parent;
  }
  [[nodiscard]] bool has_data() const { return !graph.data.empty() || has_edge_bytes; }
  [[nodiscard]] bool nested() const { return children[program()].size() < tasks; }
  [[nodiscard]] Id node_of_hold(std::size_t hold) const { return tasks + static_cast<Id>(hold); }
  [[nodiscard]] Id node_of_message(std::size_t message) const {
    return node_of_hold(graph.holds.size() + message);
  }
  /// Its place among the graph's, or `none` for any other node.
  [[nodiscard]] Id message_of(Id node) const {
    const Id message = node - node_of_message(0);
    return node >= tasks && message < graph.messages.size() ? message : none;
  }

  /// The listed edge that a datum stands for, or null.
  [[nodiscard]] const TaskGraph::Edge* edge_of(Id datum) const {
    return datum == none || datum < graph.data.size() ? nullptr
                                                      : &graph.edges[datum - graph.data.size()];
  }
  [[nodiscard]] double bytes_of(Id datum) const {
    if (const TaskGraph::Edge* edge = edge_of(datum)) return edge->bytes;
    return datum == none ? 0 : static_cast<double>(graph.data[datum].bytes);
  }

  /// Calls `visit(datum, mode)` for all that the task needs in its memory. Strips are left out.
  void for_each_datum(Id task, auto visit) const {
    for (const TaskGraph::Use& use : graph.uses_of(task))
      if (!use.strip) visit(use.data, use.mode);
    if (!has_edge_bytes) return;
    const auto carries = [&](Arc arc) { return edge_of(arc.datum) && bytes_of(arc.datum) > 0; };
    for (const Arc arc : predecessors[task])
      if (carries(arc)) visit(arc.datum, Mode::read);
    for (const Arc arc : successors[task])
      if (carries(arc)) visit(arc.datum, Mode::overwrite);
  }
  [[nodiscard]] double footprint(Id task) const {
    double bytes = 0;
    for_each_datum(task, [&](Id datum, Mode /*mode*/) { bytes += bytes_of(datum); });
    return bytes;
  }

 private:
  struct Link {
    Id from;
    Id to;
    Id datum;
  };

  void list_children(const std::vector<Id>& order);
  void infer(std::vector<Link>& links);
  [[nodiscard]] std::vector<Id> sorted() const;
  [[noreturn]] void refuse_cycle(const std::vector<Id>& unmet) const;
};

/// All of `TaskGraph::validate` but the search for a cycle.
void check_figures(const TaskGraph& graph);
/// Of a datum that has a store.
TilePosition tile_of(const TaskGraph& graph, Id datum);
/// A halo takes one layer of a tile.
double strip_bytes(const TaskGraph& graph, Id datum);
/// Gives each rank that uses a datum one of its own. The rank that writes it last keeps its number.
void give_ranks_their_copies(TaskGraph& graph);

inline std::size_t whole(double bytes) { return static_cast<std::size_t>(std::min(bytes, 0x1p62)); }
/// What the runtime pins of a store, which is all or nothing.
inline double pinned_bytes(const TaskGraph::Store& store) {
  constexpr double least = 1 << 20;
  auto bytes = static_cast<double>(store.element_bytes);
  for (int axis = 0; axis < 3; ++axis) bytes *= static_cast<double>(store.size[axis]);
  return bytes < least ? 0 : bytes;
}
constexpr bool is_read(Mode mode) { return mode != Mode::overwrite; }
constexpr bool is_written(Mode mode) { return mode != Mode::read; }

}  // namespace tessera::sim
