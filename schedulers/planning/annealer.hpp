// Shortens a schedule by simulated annealing (Kirkpatrick, Gelatt and Vecchi, "Optimization by
// simulated annealing", Science 1983), in sweeps that weigh a move without timing the whole graph.
//
// A schedule is a worker for each task and an order of the tasks. A sweep goes through that order,
// forwards and backwards in turn. Behind its front it knows each task's longest path from the
// start; ahead, the sweep before left each task's longest path to the end. So the longest path
// through a task at the front, on any worker, takes only a look at the task's own edges. There it
// may
//   - let the next task of its worker go first,
//   - move to another worker, or
//   - trade places with that worker's next task.
// The *energy* that decides is a soft maximum of the paths through the workers at the front. Unlike
// the makespan, it also rewards a move that shortens the second longest path.
#pragma once

#include <array>
#include <vector>

#include "dice.hpp"
#include "schedule.hpp"

namespace tessera::policies {

class Annealer {
 public:
  /// Both are times.
  struct Climate {
    double temperature;  ///< A move that adds this much energy is taken once in e times.
    double softness;     ///< A path that is this much shorter than another counts 1/e as much.
  };

  Annealer(const Graph& graph, const Schedule& start, Dice& dice);

  /// Sweeps once, and returns the makespan after that.
  double sweep(Climate climate);
  [[nodiscard]] Schedule schedule() const;

 private:
  static constexpr int none = -1;
  /// Towards the tasks that the sweep has passed, or towards the others.
  enum Side { behind, ahead };
  /// A place for a task at the front.
  struct Option {
    int worker;
    double reach;   ///< Its longest path from behind, itself included.
    double weight;  ///< Of its longest path of all.
  };

  [[nodiscard]] std::span<const Graph::Arc> arcs(Side side, int task) const;
  [[nodiscard]] double path(Side side, int task, int worker, double least) const;
  [[nodiscard]] double path_from(int task) const { return task == none ? 0 : reach_[ahead][task]; }
  [[nodiscard]] double weight(double path) const;
  [[nodiscard]] double weight_without(int worker, int other) const;
  [[nodiscard]] bool at_front(int task) const;
  [[nodiscard]] Option option(int task, int worker, int followed_by) const;
  bool accept(double old_weight, double new_weight, double added_work);

  void turn();
  void visit(int task);
  void let_next_go_first(int task, Option& stay);
  bool trade(int task, Option& stay, const Option& move);
  int another_worker(int task);
  void pass(int task, int worker, double reach);

  const Graph& graph_;
  Dice& dice_;
  Climate climate_{};
  bool forwards_ = true;
  double makespan_ = 0;  // Before this sweep.

  std::vector<int> order_;  // In which this sweep has passed tasks.
  std::vector<std::pair<double, int>> to_visit_;
  // For each task.
  std::vector<int> worker_;
  std::vector<int> next_;  // On its worker.
  std::vector<char> passed_;
  std::array<std::vector<double>, 2> reach_;  // The longest path on each side, itself included.
  // For each worker.
  std::vector<int> first_;       // Of its tasks that are ahead.
  std::vector<double> free_at_;  // The reach of its last task behind.
  std::vector<double> weight_;   // Of the path from that to `first_`.
};

}  // namespace tessera::policies
