// The rule by which dependencies are inferred, for running programs and for recordings alike.
//
// A piece's history is its last writer, and the group of tasks that have shared it since: either
// readers, or writers that commute. A task joins the group if it is of the group's sort, and then
// follows the writer. Otherwise it follows the whole group.
#pragma once

#include <vector>

#include "store.hpp"

namespace tessera::detail {

/// Adds one use by the task `self` to a piece's history. `graph` has:
///   `follow(ref)`   makes `self` a successor of `ref`;
///   `retired(ref)`  says whether the task is known to be done;
///   `join(refs)`    gives one task that is done when all of `refs` are.
template <class Graph>
void add_use(History& history, Mode mode, NodeRef self, Graph& graph) {
  std::vector<NodeRef>& group = history.group;
  if (mode != Mode::read && mode != Mode::commute) {
    if (group.empty()) graph.follow(history.writer);
    for (const NodeRef member : group) graph.follow(member);
    group.clear();
    history.writer = self;
    return;
  }

  const bool commuting = mode == Mode::commute;
  if (commuting != history.commuting && !group.empty()) {
    // Through a join, n readers before m commuting writers take n + m edges instead of n * m.
    history.writer = group.size() == 1 ? group.front() : graph.join(group);
    group.clear();
  }
  history.commuting = commuting;
  graph.follow(history.writer);

  if (group.size() == group.capacity()) {
    // Data that is only ever read would otherwise collect readers without end.
    std::erase_if(group, [&](NodeRef member) { return graph.retired(member); });
    group.reserve(2 * group.size() + 4);
  }
  group.push_back(self);
}

}  // namespace tessera::detail
