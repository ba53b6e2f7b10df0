// Delta debugging, after Zeller and Hildebrandt: take away halves, then quarters, and so on down to
// single things, and keep each change after which the failure is still there.
#include <algorithm>

#include "check.hpp"

namespace tessera::lab {
namespace {

using Id = TaskGraph::Id;

/// Without the tasks from `first` up to `last`. Their children become the program's own tasks.
TaskGraph without_tasks(const TaskGraph& graph, Id first, Id last) {
  const auto renumbered = [&](Id task) {
    if (task < first || task == TaskGraph::none) return task;
    return task < last ? TaskGraph::none : task - (last - first);
  };
  TaskGraph smaller = graph;
  smaller.tasks.erase(smaller.tasks.begin() + first, smaller.tasks.begin() + last);
  for (TaskGraph::Task& task : smaller.tasks) task.parent = renumbered(task.parent);
  for (TaskGraph::Edge& edge : smaller.edges) {
    edge.from = renumbered(edge.from);
    edge.to = renumbered(edge.to);
  }
  std::erase_if(smaller.edges, [](const TaskGraph::Edge& edge) {
    return edge.from == TaskGraph::none || edge.to == TaskGraph::none;
  });
  return smaller;
}

/// With only the uses and the data that its tasks still have.
TaskGraph tidied(const TaskGraph& graph) {
  TaskGraph tidy = graph;
  tidy.tasks.clear();
  tidy.uses.clear();
  tidy.data.clear();
  std::vector<Id> renumbered(graph.data.size(), TaskGraph::none);
  for (Id task = 0; task < graph.tasks.size(); ++task) {
    tidy.add_task(graph.tasks[task]);
    for (const TaskGraph::Use& use : graph.uses_of(task)) {
      if (renumbered[use.data] == TaskGraph::none) {
        renumbered[use.data] = static_cast<Id>(tidy.data.size());
        tidy.data.push_back(graph.data[use.data]);
      }
      tidy.add_use(renumbered[use.data], use.mode, use.strip);
    }
  }
  if (tidy.data.empty()) tidy.stores.clear();
  return tidy;
}

class Shrinker {
 public:
  Shrinker(TaskGraph graph, const std::function<bool(const TaskGraph&)>& still_fails)
      : graph_(std::move(graph)), still_fails_(still_fails) {}

  TaskGraph run() {
    while (std::exchange(changed_, false)) {
      remove_tasks();
      for (std::size_t edge = graph_.edges.size(); edge-- > 0;)
        attempt([&](TaskGraph& graph) { graph.edges.erase(graph.edges.begin() + edge); });
      for (Id task = 0; task < size(); ++task) simplify(task);
    }
    attempt([](TaskGraph& graph) { graph = tidied(graph); });
    return std::move(graph_);
  }

 private:
  [[nodiscard]] Id size() const { return static_cast<Id>(graph_.tasks.size()); }

  bool attempt(const std::function<void(TaskGraph&)>& change) {
    TaskGraph candidate = graph_;
    change(candidate);
    if (!still_fails_(candidate)) return false;
    graph_ = std::move(candidate);
    changed_ = true;
    return true;
  }

  void remove_tasks() {
    for (Id run = (size() + 1) / 2; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
      // From the end, so that the tasks that stay are the first ones.
      for (Id last = size(); last > 0; last -= std::min(run, last)) {
        const Id first = last - std::min(run, last);
        attempt([&](TaskGraph& graph) { graph = without_tasks(graph, first, last); });
      }
    }
  }

  void simplify(Id id) {
    const TaskGraph::Task was = graph_.tasks[id];
    const auto reset = [&]<class Member>(Member TaskGraph::Task::* member, Member plain) {
      if (was.*member != plain) attempt([&](TaskGraph& graph) { graph.tasks[id].*member = plain; });
    };
    reset(&TaskGraph::Task::parent, TaskGraph::none);
    reset(&TaskGraph::Task::worker, -1);
    reset(&TaskGraph::Task::priority, 0);
    reset(&TaskGraph::Task::cost, std::optional(1.0));
    for (Id use = was.use_count; use-- > 0;) {
      attempt([&](TaskGraph& graph) {
        TaskGraph::Task& task = graph.tasks[id];
        graph.uses[task.first_use + use] = graph.uses[task.first_use + --task.use_count];
      });
    }
  }

  TaskGraph graph_;
  const std::function<bool(const TaskGraph&)>& still_fails_;
  bool changed_ = true;
};

}  // namespace

TaskGraph shrink(TaskGraph graph, const std::function<bool(const TaskGraph&)>& still_fails) {
  return Shrinker(std::move(graph), still_fails).run();
}

}  // namespace tessera::lab
