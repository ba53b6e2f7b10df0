// The dependencies as arrows from task to task, in a number that grows only with the trace.
#pragma once

#include <span>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::exports {

/// An arrow for each dependency, except at a join of many tasks, where that could be N x M. There,
/// the first task after the join gets them all, and the others one from the task that ended last.
class Arrows {
 public:
  using Node = Trace::Node;
  static constexpr std::size_t largest_full_join = 16;

  explicit Arrows(const Trace& trace);

  /// The tasks from which arrows come to this one, each once. Valid until the next call.
  std::span<const Node> to(Node task);
  /// The same, except that a join of many tasks is given as itself.
  std::span<const Node> nodes_before(Node task);

 private:
  struct Join {
    Node first_follower = Trace::no_task;
    Node last_to_end = Trace::no_task;
  };

  std::span<const Node> gather(Node task, bool keep_joins);

  const Trace& trace_;
  Node tasks_;
  std::vector<Join> joins_;
  std::vector<Node> found_;
};

}  // namespace tessera::exports
