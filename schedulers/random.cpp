// Each task goes to a worker drawn by lot, a fast one more often, as in StarPU's policy of this
// name (Augonnet, Thibault, Namyst and Wacrenier, "StarPU: a unified platform for task scheduling
// on heterogeneous multicore architectures", Concurrency and Computation: Practice and Experience
// 2011). It is the baseline that any policy should beat.
#include <deque>

#include "planning/dice.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

class Random final : public Scheduler {
 public:
  void start(const Setup& setup) override {
    workers_ = setup.machine.workers;
    queues_.resize(workers_.size());
    dice_ = Dice(setup.number("seed", 1));
  }

  void push(Task task) override {
    // Each able worker takes the task from those before it with the chance of its share so far.
    std::optional<Worker> winner;
    double total = 0;
    for (const Worker worker : workers_) {
      if (!worker.can_run(task)) continue;
      total += worker.info().speed;
      if (dice_.fraction() * total <= worker.info().speed) winner = worker;
    }
    task.prefetch(winner.value());
    queues_[winner->index()].push_back(task);
  }

  std::optional<Task> pop(Worker worker) override {
    std::deque<Task>& queue = queues_[worker.index()];
    if (queue.empty()) return std::nullopt;
    const Task task = queue.front();
    queue.pop_front();
    return task;
  }

 private:
  std::vector<Worker> workers_;
  std::vector<std::deque<Task>> queues_;
  Dice dice_;
};

}  // namespace

std::unique_ptr<Scheduler> make_random() { return std::make_unique<Random>(); }

}  // namespace tessera::policies
