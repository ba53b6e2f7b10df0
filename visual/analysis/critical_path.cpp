// The critical path: how long the run would take with endless workers, free transfers and instant
// submission, if every task took as long as it did.
//
// A task's *span* is the critical path through it and its descendants. Scopes are taken from the
// innermost outwards, so a task's span is known when its own scope needs it.
#include <algorithm>
#include <functional>
#include <ranges>

#include "parts.hpp"

namespace tessera::analysis {
namespace {

using Node = Trace::Node;
using Time = Trace::Time;

/// A path from the start of a scope, and the last of the scope's tasks on it.
struct Path {
  Time length = 0;
  Node last = Trace::no_task;

  void keep_longer(Path other) {
    if (other.length > length) *this = other;
  }
};

/// Follows a parent through its own work. A child can start where the parent submitted it, and the
/// parent goes on from a wait when the children that it waited for have ended.
class ParentLine {
 public:
  ParentLine(const Trace::Task& parent, std::span<const Trace::Pause> pauses,
             std::vector<Path>& ended_by_pause)
      : now_(parent.started), end_(parent.ended), pauses_(pauses), ended_by_pause_(ended_by_pause) {
    ended_by_pause.assign(pauses.size() + 1, {});
  }

  /// The longest path to what the parent did at this time. Times should not decrease.
  Path advance_to(Time time) {
    for (; next_ < pauses_.size() && pauses_[next_].to <= time; ++next_) {
      path_.length += pauses_[next_].from - now_;
      now_ = pauses_[next_].to;
      ended_.keep_longer(ended_by_pause_[next_]);
      if (pauses_[next_].waits) path_.keep_longer(ended_);
    }
    const Time stop = next_ < pauses_.size() ? pauses_[next_].from : end_;
    return {path_.length + std::clamp(time, now_, stop) - now_, path_.last};
  }

  void add_child(Time ended, Path path) {
    const auto pause =
        std::ranges::lower_bound(pauses_.subspan(next_), ended, {}, &Trace::Pause::to);
    ended_by_pause_[static_cast<std::size_t>(pause - pauses_.begin())].keep_longer(path);
  }

 private:
  Time now_;
  Time end_;
  Path path_;   // To `now_`.
  Path ended_;  // The longest through a child that had ended by `now_`.
  std::span<const Trace::Pause> pauses_;
  std::size_t next_ = 0;
  std::vector<Path>& ended_by_pause_;
};

class PathFinder {
 public:
  explicit PathFinder(const Trace& trace)
      : trace_(trace),
        tasks_(trace.task_count()),
        nested_(trace.scopes().size() > 1 ? tasks_ : 0),
        joins_(trace.node_count() - tasks_, Path{.length = unset}) {}

  Path longest() {
    Path longest;
    for (const Trace::Scope& scope : trace_.scopes() | std::views::reverse) {
      first_ = scope.first;
      if (finish_.size() < scope.end - scope.first) finish_.resize(scope.end - scope.first);
      if (scope.parent != Trace::no_task) {
        const Path inside = through_parent(scope);
        nested_[scope.parent].span = inside.length;
        nested_[scope.parent].last_child = inside.last;
        continue;
      }
      Time origin = INT64_MAX;
      for (Node id = scope.first; id < scope.end; ++id) {
        const Trace::Task task = trace_.task(id);
        origin = std::min(origin, task.submitted);
        longest.keep_longer(through_task(id, task, {}, origin));
      }
    }
    return longest;
  }

  /// Calls `visit(task, own share)` for the tasks of a path, in order, parents first.
  template <class Visit>
  void walk(Path path, Visit visit) const {
    std::vector<Node> stack;
    push_chain(path.last, stack);
    while (!stack.empty()) {
      const Node id = stack.back();
      stack.pop_back();
      const Trace::Task task = trace_.task(id);
      const Time of_children = nested_.empty() ? 0 : push_chain(nested_[id].last_child, stack);
      const Time share = std::clamp<Time>(span(id, task) - of_children, 0, path.length);
      path.length -= share;
      visit(id, task, share);
    }
  }

 private:
  static constexpr Time unset = -1;

  struct Nested {
    Time span = unset;                 ///< Of a parent.
    Node last_child = Trace::no_task;  ///< On the longest path through it.
    Node previous = Trace::no_task;
  };

  [[nodiscard]] Path path_through(Node task) const { return {finish_[task - first_], task}; }

  Path through_parent(const Trace::Scope& scope) {
    const Trace::Task parent = trace_.task(scope.parent);
    ParentLine line(parent, trace_.pauses(scope.parent), ended_by_pause_);
    Path longest;
    for (Node id = scope.first; id < scope.end; ++id) {
      const Trace::Task task = trace_.task(id);
      const Path path = through_task(id, task, line.advance_to(task.submitted), parent.started);
      line.add_child(task.ended, path);
      longest.keep_longer(path);
    }
    longest.keep_longer(line.advance_to(parent.ended));
    longest.length = std::min(longest.length, parent.ended - parent.started);
    return longest;
  }

  Path through_task(Node id, const Trace::Task& task, Path before, Time origin) {
    for (const Node node : trace_.predecessors(id)) before.keep_longer(through(node));
    // No path is longer than the time that it really took, even where clocks disagree a little.
    const Time start = std::min(before.length, std::max<Time>(0, task.started - origin));
    if (!nested_.empty()) nested_[id].previous = before.last;
    finish_[id - first_] = start + span(id, task);
    return path_through(id);
  }

  Path through(Node node) {
    if (node < tasks_) return path_through(node);
    Path& join = joins_[node - tasks_];
    if (join.length == unset) {
      for (const Node task : trace_.predecessors(node)) join.keep_longer(path_through(task));
    }
    return join;
  }

  [[nodiscard]] Time span(Node id, const Trace::Task& task) const {
    if (task.outcome == Trace::Outcome::cancelled) return 0;
    if (nested_.empty() || nested_[id].span == unset) return task.ended - task.started;
    return nested_[id].span;
  }

  /// The task before this one on the longest path through it.
  [[nodiscard]] Node previous(Node id) const {
    if (!nested_.empty()) return nested_[id].previous;
    Path before;
    for (const Node node : trace_.predecessors(id)) {
      before.keep_longer(node < tasks_ ? path_through(node) : joins_[node - tasks_]);
    }
    return before.last;
  }

  /// Pushes a task and those before it on its path. Returns the sum of their spans.
  Time push_chain(Node last, std::vector<Node>& stack) const {
    constexpr Time saturated = INT64_MAX / 2;
    Time sum = 0;
    for (Node id = last; id != Trace::no_task; id = previous(id)) {
      stack.push_back(id);
      sum = std::min(sum + span(id, trace_.task(id)), saturated);
    }
    return sum;
  }

  const Trace& trace_;
  Node tasks_;
  Node first_ = 0;              // Of the scope in hand.
  std::vector<Time> finish_;    // For each of its tasks, the longest path through that.
  std::vector<Nested> nested_;  // By task. Empty if there is one scope, whose `finish_` stays.
  std::vector<Path> joins_;
  std::vector<Path> ended_by_pause_;
};

}  // namespace

void find_critical_path(const Trace& trace, Report& report) {
  PathFinder finder(trace);
  const Path path = finder.longest();
  report.critical_path = seconds(path.length);

  struct Share {
    std::size_t tasks = 0;
    Time time = 0;
  };
  std::vector<Share> by_name(trace.name_count());
  finder.walk(path, [&](Node id, const Trace::Task& task, Time time) {
    report.path.push_back(id);
    by_name[task.name].tasks += 1;
    by_name[task.name].time += time;
  });
  for (std::uint32_t name = 0; name < by_name.size(); ++name) {
    const auto [tasks, time] = by_name[name];
    if (tasks == 0) continue;
    report.path_shares.push_back({std::string(trace.name(name)), tasks, seconds(time)});
  }
  std::ranges::sort(report.path_shares, std::greater{}, &PathShare::time);
}

}  // namespace tessera::analysis
