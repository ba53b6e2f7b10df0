// Work stealing (Blumofe and Leiserson, "Scheduling multithreaded computations by work stealing",
// JACM 1999). A task goes to the worker that released it, whose cache has its input. A worker with
// nothing to do steals from the nearest that has something.
//
// Queues are first in, first out: the runtime already runs one released task at once, and what has
// waited longest is what holds the most back. Tasks with a priority, and those that only some
// workers can run, wait in queues that all share, so that no worker passes over them.
#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <tessera/per_thread.hpp>
#include <tessera/spin_lock.hpp>

#include "planning/locked_queue.hpp"
#include "planning/ownership.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

/// One worker's tasks. Any worker pushes and pops.
class alignas(64) LocalQueue {
 public:
  void push(std::span<const Task> tasks) {
    const std::lock_guard lock(lock_);
    for (const Task task : tasks) tasks_.push_back(task);
    if (empty_.load(std::memory_order_relaxed)) empty_.store(false, std::memory_order_relaxed);
  }

  /// The oldest task. If many are left, also calls `share` with the queue, still under its lock.
  std::optional<Task> pop(auto share) {
    if (empty_.load(std::memory_order_acquire)) return std::nullopt;
    const std::lock_guard lock(lock_);
    if (tasks_.empty()) return std::nullopt;
    const Task task = tasks_.front();
    tasks_.pop_front();
    if (tasks_.size() >= many) share(tasks_);
    if (tasks_.empty()) empty_.store(true, std::memory_order_release);
    return task;
  }

 private:
  static constexpr std::size_t many = 16;

  // The runtime orders a push before the look of a worker that it wakes, so false needs no order.
  // True is released and acquired: a thief that finds the tasks gone must then see their move.
  std::atomic<bool> empty_{true};
  SpinLock lock_;
  std::deque<Task> tasks_;
};

class WorkStealing : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override {
    return {.concurrent = true, .greedy = true, .run_at_once = true};
  }

  void start(const Setup& setup) override {
    workers_ = setup.machine.workers;
    cpus_ = setup.machine.count(cpu);
    local_ = std::vector<LocalQueue>(cpus_);
    exclusive_ = std::vector<LockedQueue>(workers_.size());
    thieves_ = std::vector<Thief>(cpus_);
    for (int thief = 0; thief < cpus_; ++thief) {
      std::vector<int>& victims = thieves_[thief].victims;
      // Starting after itself keeps thieves at one distance from all trying the same victim.
      for (int step = 1; step < cpus_; ++step) victims.push_back((thief + step) % cpus_);
      std::ranges::stable_sort(
          victims, {}, [&](int victim) { return workers_[thief].distance(workers_[victim]); });
    }
  }

  void push(Task task) override {
    if (task.for_any_cpu()) {
      if (task.priority() != 0) return shared_.push(task);
      return local_[home_of(task)].push({&task, 1});
    }
    const auto runs = [&](Worker worker) { return worker.can_run(task); };
    const auto first = std::ranges::find_if(workers_, runs);
    const bool only_one = std::none_of(first + 1, workers_.end(), runs);
    (only_one ? exclusive_[first->index()] : shared_).push(task);
  }

  /// Idle workers watch every queue, so each visit to one costs a cache miss or two.
  void push_all(std::span<const Task> tasks) override {
    const auto ordinary = [](Task task) { return task.priority() == 0; };
    if (!std::ranges::all_of(tasks, ordinary)) return Scheduler::push_all(tasks);
    if (const auto worker = releasing_cpu(tasks.front())) return local_[*worker].push(tasks);

    auto& by_home = per_thread<std::vector<std::vector<Task>>, WorkStealing>();
    by_home.resize(cpus_);
    for (const Task task : tasks) by_home[home_of(task)].push_back(task);
    for (int home = 0; home < cpus_; ++home) {
      if (!by_home[home].empty()) local_[home].push(by_home[home]);
      by_home[home].clear();
    }
  }

  std::optional<Task> pop(Worker worker) override {
    const int index = worker.index();
    LockedQueue& own = exclusive_[index];
    if (own.top() >= 0 || shared_.top() >= 0) {
      if (const auto task = pop_shared(own, worker)) return task;
    }
    if (index < cpus_) {
      if (const auto task = local_[index].pop([](auto& /*rest*/) {})) return task;
      if (const auto task = steal(index)) return task;
    }
    return pop_shared(own, worker);
  }

  [[nodiscard]] std::vector<Counter> counters() const override {
    std::size_t steals = 0;
    for (const Thief& thief : thieves_) steals += thief.steals.load(std::memory_order_relaxed);
    return {{"steals", static_cast<double>(steals)}};
  }

 private:
  /// Only its own worker writes it.
  struct alignas(64) Thief {
    std::vector<int> victims;  ///< Nearest first.
    std::atomic<std::size_t> steals{0};
  };

  [[nodiscard]] std::optional<int> releasing_cpu(Task task) const {
    const std::optional<Worker> worker = task.released_by();
    return worker && worker->index() < cpus_ ? std::optional(worker->index()) : std::nullopt;
  }

  /// A task that the program released goes where its tile was before, and first touched its pages.
  [[nodiscard]] int home_of(Task task) const {
    if (const auto worker = releasing_cpu(task)) return *worker;
    if (const auto tile = task.tile()) return block_owner(*tile, cpus_);
    return static_cast<int>(task.data_id().value_or(task.sequence()) %
                            static_cast<unsigned>(cpus_));
  }

  /// A thief takes a share of a long queue, so that thieves do not all line up at its lock.
  std::optional<Task> steal(int thief) {
    std::vector<Task> loot;
    const auto take_share = [&](std::deque<Task>& rest) {
      moves_begun_.fetch_add(1);
      const auto end = rest.begin() + std::ssize(rest) / std::min(cpus_, 4);
      loot.assign(rest.begin(), end);
      rest.erase(rest.begin(), end);
    };
    // Tasks on their way from one queue to another could be missed, so a round that a move
    // overlaps is repeated.
    for (unsigned ended = 0, begun = 1; begun != ended; begun = moves_begun_.load()) {
      ended = moves_ended_.load();
      for (const int victim : thieves_[thief].victims) {
        const std::optional<Task> task = local_[victim].pop(take_share);
        if (!task) continue;
        std::atomic<std::size_t>& steals = thieves_[thief].steals;
        steals.store(steals.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        if (!loot.empty()) {
          local_[thief].push(loot);
          moves_ended_.fetch_add(1);
        }
        return task;
      }
    }
    return std::nullopt;
  }

  std::optional<Task> pop_shared(LockedQueue& own, Worker worker) {
    LockedQueue& first = own.top() >= shared_.top() ? own : shared_;
    if (const auto task = first.pop(worker)) return task;
    return (&first == &own ? shared_ : own).pop(worker);
  }

  std::vector<Worker> workers_;
  int cpus_ = 0;
  std::vector<LocalQueue> local_;
  std::vector<LockedQueue> exclusive_;  // Tasks that only one worker can run.
  LockedQueue shared_;
  alignas(64) std::atomic<unsigned> moves_begun_{0};
  std::atomic<unsigned> moves_ended_{0};
  alignas(64) std::vector<Thief> thieves_;  // For each CPU worker.
};

/// Stealing is cheap and keeps caches warm, but cannot weigh a device against a core. HEFT can.
class Automatic final : public WorkStealing {
 public:
  [[nodiscard]] Traits traits() const override {
    Traits traits = WorkStealing::traits();
    // It gets only some of the tasks, so a plan of its own would count on cores that are busy.
    traits.device_policy = "heft:graph=window,crowded=order";
    return traits;
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_ws() { return std::make_unique<WorkStealing>(); }
std::unique_ptr<Scheduler> make_auto() { return std::make_unique<Automatic>(); }

}  // namespace tessera::policies
