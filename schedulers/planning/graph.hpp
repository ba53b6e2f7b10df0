// A task graph and a machine as the scheduling papers have them: tasks and workers are numbers,
// each task has a time on each worker, and an edge costs a time between two memories.
#pragma once

#include <limits>
#include <span>
#include <tessera/scheduler.hpp>
#include <vector>

namespace tessera::policies {

/// The time of a task on a worker that cannot run it.
inline constexpr double never = std::numeric_limits<double>::infinity();

/// What it takes to send bytes between workers, if nothing else uses the links.
class Links {
 public:
  /// The workers are numbered by their place in `workers`.
  Links(const Machine& machine, std::span<const Worker> workers);

  [[nodiscard]] int workers() const { return static_cast<int>(memory_of_.size()); }
  /// The workers' memories are numbered from 0, so there are no more of them than workers.
  [[nodiscard]] int memory(int worker) const { return memory_of_[worker]; }
  [[nodiscard]] double time(int from, int to, double bytes) const {
    return routes_[memory(from) * memories_ + memory(to)].time(bytes);
  }
  /// Between two memories, from the mean latency and the mean speed.
  [[nodiscard]] double mean_time(double bytes) const { return mean_.time(bytes); }
  /// The share of the pairs of workers whose memories differ.
  [[nodiscard]] double share_apart() const { return share_apart_; }

 private:
  struct Route {
    double latency = 0;
    double seconds_per_byte = 0;
    [[nodiscard]] double time(double bytes) const { return latency + bytes * seconds_per_byte; }
  };
  static std::vector<Route> routes_from(int source, const std::vector<std::vector<Link>>& leaving);
  void find_means();

  std::vector<int> memory_of_;
  int memories_ = 0;
  std::vector<Route> routes_;
  Route mean_;
  double share_apart_ = 0;
};

/// Tasks are numbered so that each comes after its predecessors.
class Graph {
 public:
  struct Arc {
    int task;  ///< The other end.
    double bytes;
  };

  /// `times` has a row for each task, with a time for each worker. Edges to tasks that are not
  /// among `tasks` are left out. The links have to outlive the graph.
  Graph(std::span<const Task> tasks, std::vector<double> times, const Links& links);

  [[nodiscard]] int size() const { return static_cast<int>(first_successor_.size()) - 1; }
  [[nodiscard]] int workers() const { return workers_; }
  [[nodiscard]] std::size_t edges() const { return successors_.size(); }
  [[nodiscard]] const Links& links() const { return *links_; }

  /// Where a task and a worker are in a table like `times`.
  [[nodiscard]] std::size_t cell(int task, int worker) const {
    return static_cast<std::size_t>(task) * workers_ + worker;
  }
  [[nodiscard]] double time(int task, int worker) const { return times_[cell(task, worker)]; }
  /// The mean of a task's row of a table, over the workers that can run it.
  [[nodiscard]] double mean(const std::vector<double>& table, int task) const;
  [[nodiscard]] double mean_time(int task) const { return mean(times_, task); }
  /// The mean over all pairs of workers.
  [[nodiscard]] double mean_time(const Arc& arc) const {
    return links_->share_apart() * links_->mean_time(arc.bytes);
  }

  [[nodiscard]] std::span<const Arc> predecessors(int task) const {
    return row(predecessors_, first_predecessor_, task);
  }
  [[nodiscard]] std::span<const Arc> successors(int task) const {
    return row(successors_, first_successor_, task);
  }

 private:
  static std::span<const Arc> row(const std::vector<Arc>& arcs,
                                  const std::vector<std::size_t>& first, int task) {
    return {arcs.data() + first[task], arcs.data() + first[task + 1]};
  }

  const Links* links_;
  int workers_;
  std::vector<double> times_;
  std::vector<Arc> predecessors_;
  std::vector<Arc> successors_;
  std::vector<std::size_t> first_predecessor_;
  std::vector<std::size_t> first_successor_;
};

/// For each task, the longest path in mean times from its start to the end of the graph.
std::vector<double> upward_ranks(const Graph& graph);
/// For each task, the longest path in mean times from the start of the graph to its start.
std::vector<double> downward_ranks(const Graph& graph);

/// Finds a task's place in a list of tasks, by its slot.
class Places {
 public:
  static constexpr int none = -1;

  /// The list has to outlive this.
  explicit Places(std::span<const Task> tasks);
  [[nodiscard]] int of(Task task) const {
    const std::size_t slot = task.slot();
    const int place = slot < by_slot_.size() ? by_slot_[slot] : none;
    return place != none && tasks_[place] == task ? place : none;
  }

 private:
  std::span<const Task> tasks_;
  std::vector<int> by_slot_;
};

}  // namespace tessera::policies
