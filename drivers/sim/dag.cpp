#include "dag.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <queue>

#include "tile_position.hpp"

namespace tessera::sim {
namespace {

constexpr std::size_t longest_listed_cycle = 24;

/// A datum's last writer in one scope, and the readers or commuting writers since.
struct History {
  Id scope = none;
  Id writer = none;
  std::vector<Id> group;
  bool commuting = false;
};

}  // namespace

TilePosition tile_of(const TaskGraph& graph, Id datum) {
  const TaskGraph::Store& store = graph.stores[graph.data[datum].store];
  return detail::tile_position(store.size, store.tile, graph.data[datum].tile);
}

double strip_bytes(const TaskGraph& graph, Id datum) {
  const TaskGraph::Data& data = graph.data[datum];
  const Index layers = data.store == none ? 1 : graph.stores[data.store].tile.x;
  return static_cast<double>(data.bytes) / static_cast<double>(layers);
}

Dag::Dag(const TaskGraph& source)
    : graph(source),
      tasks(static_cast<Id>(source.tasks.size())),
      nodes(node_of_message(source.messages.size())) {
  check_figures(graph);
  std::vector<Id> order(tasks);
  std::iota(order.begin(), order.end(), 0);
  list_children(order);

  std::vector<Link> links;
  links.reserve(graph.edges.size() + graph.uses.size());
  bool in_order = true;
  for (const TaskGraph::Edge& edge : graph.edges) {
    links.push_back({edge.from, edge.to, static_cast<Id>(graph.data.size() + links.size())});
    has_edge_costs |= edge.cost > 0;
    has_edge_bytes |= edge.bytes > 0;
    in_order &= edge.from < edge.to;
  }
  for (Id node = node_of_message(0); const TaskGraph::Message& message : graph.messages) {
    for (const Id sender : message.senders) links.push_back({sender, node, none});
    for (const Id receiver : message.receivers) links.push_back({node, receiver, none});
    ++node;
  }
  infer(links);
  predecessors.fill(nodes, [&](auto add) {
    for (const Link& link : links) add(link.to, Arc{link.from, link.datum});
  });
  successors.fill(nodes, [&](auto add) {
    for (const Link& link : links) add(link.from, Arc{link.to, link.datum});
  });
  if (in_order) return;
  if (!graph.holds.empty()) throw Error("a graph with holds has to list its tasks in order");
  list_children(sorted());
}

void Dag::list_children(const std::vector<Id>& order) {
  children.fill(tasks + 1, [&](auto add) {
    for (const Id task : order) add(scope_of(task), task);
  });
  sequence.resize(tasks);
  for (Id place = 0; place < tasks; ++place) {
    const Id task = children.items[place];
    sequence[task] = place - children.starts[scope_of(task)];
  }
}

/// The runtime's rule (dependencies.hpp), with what each dependency carries.
void Dag::infer(std::vector<Link>& links) {
  if (graph.uses.empty()) return;
  std::vector<History> histories(graph.data.size());
  const auto history_of = [&](Id datum, Id scope) -> History& {
    if (histories[datum].scope != scope) histories[datum] = {scope, none, {}, false};
    return histories[datum];
  };
  const auto follow = [&](Id self, const TaskGraph::Use& use, Id earlier, bool it_wrote) {
    const bool carries = it_wrote && is_read(use.mode) && !use.strip;
    if (earlier != none && earlier != self)
      links.push_back({earlier, self, carries ? use.data : none});
  };
  const auto follow_all = [&](Id self, const TaskGraph::Use& use, const History& history) {
    if (history.group.empty()) follow(self, use, history.writer, true);
    for (const Id member : history.group) follow(self, use, member, history.commuting);
  };
  const auto add_use = [&](Id self, const TaskGraph::Use& use, History& history) {
    if (use.mode != Mode::read && use.mode != Mode::commute) {
      follow_all(self, use, history);
      history.group.clear();
      history.writer = self;
      return;
    }
    const bool commuting = use.mode == Mode::commute;
    if (commuting != history.commuting && !history.group.empty()) {
      if (history.group.back() == self) history.group.pop_back();
      if (history.group.size() > 1) follow_all(nodes, use, history);
      if (!history.group.empty())
        history.writer = history.group.size() == 1 ? history.group.front() : nodes++;
      history.group.clear();
    }
    history.commuting = commuting;
    follow(self, use, history.writer, true);
    if (history.group.empty() || history.group.back() != self) history.group.push_back(self);
  };
  // The program lets go of what it holds before it goes on, so no task follows a hold.
  std::size_t next_hold = 0;
  const auto add_holds = [&](Id before) {
    for (; next_hold < graph.holds.size() && graph.holds[next_hold].before <= before; ++next_hold) {
      for (const TaskGraph::Use& use : graph.holds[next_hold].uses) {
        const History& history = history_of(use.data, program());
        if (use.mode == Mode::read && !history.commuting) {
          follow(node_of_hold(next_hold), use, history.writer, true);
        } else {
          follow_all(node_of_hold(next_hold), use, history);
        }
      }
    }
  };

  for (const Id task : children.items) {
    const Id scope = scope_of(task);
    if (scope == program()) add_holds(task);
    for (const TaskGraph::Use& use : graph.uses_of(task))
      add_use(task, use, history_of(use.data, scope));
  }
  add_holds(none);
}

/// The tasks in an order that the arcs allow, and otherwise by their numbers.
std::vector<Id> Dag::sorted() const {
  std::vector<Id> unmet(nodes);
  std::priority_queue<Id, std::vector<Id>, std::greater<>> ready;
  for (Id node = 0; node < nodes; ++node) {
    unmet[node] = static_cast<Id>(predecessors[node].size());
    if (unmet[node] == 0) ready.push(node);
  }
  std::vector<Id> order;
  while (!ready.empty()) {
    const Id node = ready.top();
    ready.pop();
    if (node < tasks) order.push_back(node);
    for (const Arc arc : successors[node])
      if (--unmet[arc.node] == 0) ready.push(arc.node);
  }
  if (order.size() < tasks) refuse_cycle(unmet);
  return order;
}

void Dag::refuse_cycle(const std::vector<Id>& unmet) const {
  // Every node that is left has a predecessor that is left, so walking back comes round.
  const auto back = [&](Id node) {
    return std::ranges::find_if(predecessors[node], [&](Arc arc) { return unmet[arc.node] > 0; })
        ->node;
  };
  Id start = 0;
  while (unmet[start] == 0) ++start;
  for (std::vector<bool> seen(nodes); !seen[start]; start = back(start)) seen[start] = true;
  std::vector<Id> cycle;
  Id node = start;
  do {
    if (node < tasks) cycle.push_back(node);
    node = back(node);
  } while (node != start);
  std::ranges::reverse(cycle);
  std::ranges::rotate(cycle, std::ranges::min_element(cycle));

  std::string list;
  for (std::size_t i = 0; i < std::min(cycle.size(), longest_listed_cycle); ++i)
    list += fmt::format("{} -> ", graph.name_of(cycle[i]));
  if (cycle.size() > longest_listed_cycle)
    list += fmt::format("({} more) -> ", cycle.size() - longest_listed_cycle);
  throw Error(fmt::format("the graph has a cycle: {}{}", list, graph.name_of(cycle.front())));
}

}  // namespace tessera::sim

void tessera::TaskGraph::validate() const { [[maybe_unused]] const sim::Dag dag(*this); }
