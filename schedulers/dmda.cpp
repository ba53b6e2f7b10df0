#include "dmda.hpp"

#include "planning/parameters.hpp"
#include "policies.hpp"

namespace tessera::policies {

void Dmda::start(const Setup& setup) {
  now_ = setup.now;
  alpha_ = number_between(setup, "alpha", 1, 0, 1e6);
  beta_ = number_between(setup, "beta", 1, 0, 1e6);
  pools_ = Pools(setup.machine);
  lanes_ = std::vector<Lane>(setup.machine.workers.size());
}

void Dmda::push(Task task) {
  std::optional<Choice> choice = soonest(task);
  if (!choice) {
    choice = least_busy(task);
    ++untimed_;
  }
  Lane& lane = lanes_[choice->worker.index()];
  enqueue(lane.queue, {task, choice->time});
  ++lane.tasks;
  lane.queued += choice->time;
  task.prefetch(choice->worker);
}

std::optional<Task> Dmda::pop(Worker worker) {
  Lane& lane = lanes_[worker.index()];
  if (lane.queue.empty()) return std::nullopt;
  const Placed next = dequeue(lane.queue, worker).value();
  lane.queued = lane.queue.empty() ? 0 : lane.queued - next.time;
  if (lane.running == 0) lane.since = now_();
  lane.running += next.time;
  running_.emplace(next.task, next.time);
  return next.task;
}

void Dmda::done(Task task, Worker worker) {
  const auto placed = running_.extract(task);
  if (!placed) return;
  Lane& lane = lanes_[worker.index()];
  lane.running = --lane.tasks == 0 ? 0 : lane.running - placed.mapped();
  lane.since = now_();
}

std::vector<Counter> Dmda::counters() const {
  return {{"placed without a time", static_cast<double>(untimed_)}};
}

/// Nothing while the task's time is unknown. A tie goes to the worker with fewer tasks.
std::optional<Dmda::Choice> Dmda::soonest(Task task) const {
  std::optional<Choice> best;
  const double now = now_();
  for (int pool = 0; pool < pools_.size(); ++pool) {
    const std::optional<Worker> able = pools_.able_worker(pool, task);
    if (!able) continue;
    const std::optional<double> time = pools_.run_time(task, *able);
    if (!time) return std::nullopt;
    const double transfer = task.transfer_time(*able);
    for (const Worker worker : pools_.workers(pool)) {
      const Lane& lane = lanes_[worker.index()];
      const double wait = std::max(lane.since + lane.running - now, 0.0) + lane.queued;
      const std::pair<double, double> score(alpha_ * (wait + *time) + beta_ * transfer, lane.tasks);
      if ((!best || score < best->score) && worker.can_run(task)) best = {worker, *time, score};
    }
  }
  return best;
}

/// The worker with the fewest tasks for its speed.
Dmda::Choice Dmda::least_busy(Task task) const {
  std::optional<Choice> best;
  for (int pool = 0; pool < pools_.size(); ++pool) {
    for (const Worker worker : pools_.workers(pool)) {
      const std::pair score((lanes_[worker.index()].tasks + 1) / worker.info().speed, 0.0);
      if ((!best || score < best->score) && worker.can_run(task)) best = {worker, 0, score};
    }
  }
  return best.value();
}

std::unique_ptr<Scheduler> make_dmda() { return std::make_unique<Dmda>(); }

}  // namespace tessera::policies
