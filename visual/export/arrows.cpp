#include "arrows.hpp"

#include <algorithm>

namespace tessera::exports {

Arrows::Arrows(const Trace& trace)
    : trace_(trace), tasks_(trace.task_count()), joins_(trace.node_count() - tasks_) {
  if (joins_.empty()) return;
  const auto ended = [&](Node task) { return trace.task(task).ended; };
  for (Node task = 0; task < tasks_; ++task) {
    for (const Node node : trace.predecessors(task)) {
      if (node < tasks_ || joins_[node - tasks_].first_follower != Trace::no_task) continue;
      joins_[node - tasks_] = {task, std::ranges::max(trace.predecessors(node), {}, ended)};
    }
  }
}

std::span<const Arrows::Node> Arrows::to(Node task) { return gather(task, false); }

std::span<const Arrows::Node> Arrows::nodes_before(Node task) { return gather(task, true); }

std::span<const Arrows::Node> Arrows::gather(Node task, bool keep_joins) {
  const std::span<const Node> nodes = trace_.predecessors(task);
  if (joins_.empty()) return nodes;
  found_.clear();
  for (const Node node : nodes) {
    if (node < tasks_) {
      found_.push_back(node);
      continue;
    }
    const std::span<const Node> members = trace_.predecessors(node);
    const Join& join = joins_[node - tasks_];
    if (members.size() <= largest_full_join || (!keep_joins && join.first_follower == task)) {
      found_.insert(found_.end(), members.begin(), members.end());
    } else {
      found_.push_back(keep_joins ? node : join.last_to_end);
    }
  }
  std::sort(found_.begin(), found_.end());
  found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
  return found_;
}

}  // namespace tessera::exports
