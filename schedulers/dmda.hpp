// StarPU's "deque model, data aware" (Augonnet, Clet-Ortega, Thibault and Namyst, "Data-aware task
// scheduling on multi-accelerator based platforms", ICPADS 2010).
//
// Each worker has a queue, first in, first out. A task that becomes ready joins the one with the
// least alpha × (its expected end) + beta × (its transfer time), and its data is fetched at once.
// It never moves again.
#pragma once

#include <functional>
#include <unordered_map>

#include "planning/pools.hpp"
#include "planning/ready_queue.hpp"

namespace tessera::policies {

class Dmda : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override {
    return {.ready_when_queued = true, .device_lookahead = 8};
  }
  void start(const Setup& setup) override;
  void push(Task task) override;
  std::optional<Task> pop(Worker worker) override;
  void done(Task task, Worker worker) override;
  [[nodiscard]] std::vector<Counter> counters() const override;

 protected:
  struct Placed {
    Task task;
    double time;
  };

  // The order of a worker's queue, which `dmdas` changes.
  virtual void enqueue(ReadyQueue<Placed>& queue, const Placed& placed) { queue.push(placed, 0); }
  virtual std::optional<Placed> dequeue(ReadyQueue<Placed>& queue, Worker /*worker*/) {
    return queue.pop();
  }

 private:
  struct Lane {
    ReadyQueue<Placed> queue;
    int tasks = 0;       ///< Placed here and not done.
    double queued = 0;   ///< The seconds of those in the queue.
    double running = 0;  ///< The seconds of those that the worker has taken...
    double since = 0;    ///< ...and when the first of them started.
  };
  struct Choice {
    Worker worker;
    double time;
    std::pair<double, double> score;
  };

  [[nodiscard]] std::optional<Choice> soonest(Task task) const;
  [[nodiscard]] Choice least_busy(Task task) const;

  std::function<double()> now_;
  double alpha_ = 1;
  double beta_ = 1;
  Pools pools_;
  std::vector<Lane> lanes_;
  std::unordered_map<Task, double> running_;
  std::size_t untimed_ = 0;
};

}  // namespace tessera::policies
