// Earliest finish time, after Topcuoglu, Hariri and Wu, "Performance-effective and low-complexity
// task scheduling for heterogeneous computing", IEEE TPDS 2002, on a running program: a task is
// placed when it becomes ready, where its queueing, its transfers and its run would end first.
//
// Workers of one kind and memory form a *pool* with one queue, so a wrong prediction never leaves a
// core idle beside a full queue. Times are learnt as tasks run. A time that is known for one kind
// gives a cautious guess for the others, so a slow kind is tried only when the fast one is so far
// behind that little can be lost. A task with no known time at all waits until one like it has run.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include "planning/ready_queue.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

// What it takes to launch a task on a device and to learn that it has ended, in seconds.
constexpr double launch_time = 15e-6;
// A first task on less data than this is tried on a core, and spares the device its start.
constexpr std::size_t least_bytes_for_a_device = std::size_t{256} << 10U;

class Heft final : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override {
    return {.ready_when_queued = true, .device_lookahead = 8};
  }

  void start(const Setup& setup) override {
    now_ = setup.now;
    for (const Worker worker : setup.machine.workers) {
      if (pools_.empty() || pools_.back().workers.front().memory() != worker.memory())
        pools_.emplace_back();
      pools_.back().workers.push_back(worker);
      pool_of_.push_back(pools_.size() - 1);
    }
  }

  void push(Task task) override {
    if (!place(task)) pools_[first_try(task)].untimed.push(task, task.priority());
  }

  std::optional<Task> pop(Worker worker) override {
    Pool& pool = pools_[pool_of_[worker.index()]];
    const auto runs = [&](Task task) { return worker.can_run(task); };
    if (!pool.untimed.empty() &&
        (pool.queue.empty() || pool.untimed.top_priority() >= pool.queue.top_priority())) {
      if (const auto task = pool.untimed.pop(runs)) return task;
    }
    const auto next = pool.queue.pop([&](const Placed& placed) { return runs(placed.task); });
    if (!next) return pool.untimed.pop(runs);
    if (pools_.size() > 1) running_.emplace(next->task, next->time);
    return next->task;
  }

  void done(Task task, Worker worker) override {
    if (pools_.size() == 1) return;
    if (const auto placed = running_.extract(task)) {
      Pool& pool = pools_[pool_of_[worker.index()]];
      pool.load = --pool.tasks == 0 ? 0 : pool.load - placed.mapped();
    } else {
      place_untimed();
    }
  }

 private:
  struct Placed {
    Task task;
    double time;
  };
  struct Pool {
    std::vector<Worker> workers;
    ReadyQueue<Placed> queue;
    ReadyQueue<Task> untimed;  ///< To be tried here, unless their time is learnt first.
    std::size_t tasks = 0;     ///< Placed here and not done.
    double load = 0;           ///< Their predicted seconds.
    double link_free_at = 0;   ///< When the copies that were asked for should have arrived.
  };

  static std::optional<Worker> able_worker(const Pool& pool, Task task) {
    const auto found =
        std::ranges::find_if(pool.workers, [&](Worker worker) { return worker.can_run(task); });
    return found == pool.workers.end() ? std::nullopt : std::optional(*found);
  }

  /// The measured time, or else a guess from the time on another kind.
  [[nodiscard]] std::optional<double> run_time(Task task, Worker worker) const {
    const double overhead = worker.kind() == cpu ? 0 : launch_time;
    if (const auto known = task.predicted_time(worker)) return std::max(*known, overhead);
    for (const Pool& pool : pools_) {
      const Worker other = pool.workers.front();
      if (const auto known = task.predicted_time(other)) {
        const double work =
            other.kind() == cpu ? *known : std::max(*known - launch_time, *known / 100);
        return work * other.info().speed / worker.info().speed + overhead;
      }
    }
    return std::nullopt;
  }

  /// Queues the task where it would finish first. Returns false if nothing is known of its time.
  bool place(Task task) {
    if (pools_.size() == 1) {
      pools_[0].queue.push({task, 0}, task.priority());
      return true;
    }
    struct Choice {
      Pool* pool;
      Worker worker;
      double time, arrival, finish;
    };
    std::optional<Choice> best;
    const double now = now_();
    for (Pool& pool : pools_) {
      const std::optional<Worker> worker = able_worker(pool, task);
      if (!worker) continue;
      const std::optional<double> time = run_time(task, *worker);
      if (!time) return false;
      const double transfer = task.transfer_time(*worker);
      const double arrival = transfer > 0 ? std::max(pool.link_free_at - now, 0.0) + transfer : 0;
      const double queueing = pool.tasks < pool.workers.size()
                                  ? 0
                                  : pool.load / static_cast<double>(pool.workers.size());
      const double finish = std::max(queueing, arrival) + *time;
      if (!best || finish < best->finish) best = {&pool, *worker, *time, arrival, finish};
    }
    if (!best) return false;
    Pool& pool = *best->pool;
    pool.queue.push({task, best->time}, task.priority());
    ++pool.tasks;
    pool.load += best->time;
    if (best->arrival > 0) {
      pool.link_free_at = now + best->arrival;
      task.prefetch(best->worker);
    }
    return true;
  }

  /// Where to learn a time: on a core if the data is small, else on the device that has most of it.
  [[nodiscard]] std::size_t first_try(Task task) const {
    const bool small = task.bytes() < least_bytes_for_a_device;
    std::size_t best = 0;
    std::pair<bool, std::size_t> best_merit;
    bool found = false;
    for (std::size_t index = 0; index < pools_.size(); ++index) {
      const std::optional<Worker> worker = able_worker(pools_[index], task);
      if (!worker) continue;
      const std::pair merit(small == (worker->kind() == cpu), task.bytes_present(*worker));
      if (!std::exchange(found, true) || merit > best_merit) {
        best = index;
        best_merit = merit;
      }
    }
    return best;
  }

  /// Places the waiting tasks, as far as their times have become known.
  void place_untimed() {
    for (Pool& pool : pools_) {
      // Stopping at the first that stays keeps this from taking quadratic time.
      while (!pool.untimed.empty() && place(pool.untimed.top())) pool.untimed.pop();
    }
  }

  std::function<double()> now_;
  std::deque<Pool> pools_;
  std::vector<std::size_t> pool_of_;  // For each worker.
  std::unordered_map<Task, double> running_;
};

}  // namespace

std::unique_ptr<Scheduler> make_heft() { return std::make_unique<Heft>(); }

}  // namespace tessera::policies
