// Stands between the runtime and the policy: locks for it, wakes workers for it, and checks it.
//
// A concurrent policy is simply called. An exclusive one is called under a lock, and workers do not
// spin on that lock: one that got nothing is *hungry*, and whoever next changes the policy's state
// asks again for it and puts the task in its mailbox. `auto` on a machine with devices has both.
//
// The policy changes only while no task is unfinished. Idle workers may still be asking an old
// concurrent one then, so its regime is kept until each worker's mailbox shows a later regime.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <tessera/scheduler.hpp>
#include <vector>

#include "alarm.hpp"
#include "idle.hpp"
#include "node.hpp"
#include "policy_log.hpp"
#include "regime.hpp"
#include "tasks.hpp"

namespace tessera::detail {

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): members are apart on purpose
class Dispatcher {
 public:
  using Regimes = std::list<Regime>;

  /// Starts the policy of the engine's options. `report` gets each policy's first fault.
  Dispatcher(Engine& engine, std::function<void(std::exception_ptr)> report);

  /// Starts a policy for `install`. With no `policy`, `name` says which to make.
  Regimes prepare(std::unique_ptr<Scheduler> policy, const std::string& name);
  /// Changes to a prepared policy, while no task is unfinished, none can be submitted, and no
  /// thread of the program is routing. The caller destroys, with no lock held, the old exclusive
  /// policy that this returns and the regimes that it leaves in `prepared`.
  [[nodiscard]] std::unique_ptr<Scheduler> install(Regimes& prepared);
  /// The workers have stopped. Ends the policy's part of the trace.
  void close(std::optional<double> prediction_error);

  /// For a worker, or for a thread that has an unfinished task in hand.
  [[nodiscard]] const Regime& regime() const { return *regime_.load(std::memory_order_acquire); }
  [[nodiscard]] const std::string& name() const { return *name_.load(); }
  /// Whether plain tasks may skip the policy.
  [[nodiscard]] bool run_at_once() const { return run_at_once_.load(std::memory_order_acquire); }
  /// Whether a task with a priority above the default is waiting.
  [[nodiscard]] bool urgent_waiting() const { return urgent_.load(std::memory_order_relaxed) > 0; }
  /// Whether one with a priority below it is.
  [[nodiscard]] bool patient_waiting() const {
    return patient_.load(std::memory_order_relaxed) > 0;
  }
  /// Whether the policy has been waiting to be asked again at any moment since that time, so that
  /// what it holds back is not lost.
  [[nodiscard]] bool has_bided_since(std::int64_t time);
  /// Whether a request of the policy's has been met after that time. Not so for a deputy, which
  /// holds tasks back for as long as a person likes.
  [[nodiscard]] bool was_asked_again_after(std::int64_t time);
  /// Has `pop` called for every idle worker. Any thread, but not from a call to the policy.
  void ask_everyone_again();

  [[nodiscard]] Task task_of(Window::Entry& entry) { return tasks_.task_of(entry); }

  /// Shows the policy a batch that no worker can have yet. The regime has a window.
  void announce(std::span<Node* const> tasks, std::span<const Window::NodeEdge> edges);
  /// Gives ready tasks to the policy. `asker` is a worker that is free now, or -1.
  void push(NodeList tasks, int asker);
  Node* pop(int worker);
  /// The worker has found other work than `pop`'s, or can take no more.
  void not_hungry(int worker) {
    std::atomic<bool>& hungry = mailboxes_[worker].hungry;
    if (hungry.load(std::memory_order_relaxed)) hungry.store(false, std::memory_order_relaxed);
  }
  /// The worker goes to bed without a last `pop`, and is to be woken when there is a task for it.
  void leave_hungry(int worker) {
    if (regime().has_exclusive()) go_hungry(worker);
  }
  /// `nanoseconds` is how long it ran, if the regime has a window.
  void done(Node& node, int worker, std::int64_t nanoseconds) {
    if (regime().has_exclusive()) tell_done(node, worker, nanoseconds);
  }

  /// Every worker is idle although tasks are ready. Runs them without the policy.
  void rescue(NodeDirectory& directory);

  PolicyLog log;

 private:
  struct alignas(64) Mailbox {
    std::atomic<Node*> task{nullptr};
    std::atomic<bool> hungry{false};
    std::atomic<const Regime*> regime{nullptr};  ///< The worker uses no earlier one.
  };

  [[nodiscard]] Regime& current() const { return *regime_.load(std::memory_order_acquire); }
  void make_current(Regime& regime);
  void collect_counters();

  // policy_calls.cpp
  void count_priority(const Node& node, int change);
  void hand_over(Scheduler& policy, std::span<const Task> tasks);
  void hand_over_locked(Node& node);
  void tell_of_added();
  Node* ask(Scheduler& policy, int index, bool concurrent);
  bool take(Task task, Worker worker);
  void tell_done(Node& node, int worker, std::int64_t nanoseconds);
  void fault(const SchedulerError& error);

  void push_concurrent(NodeList& tasks);
  void push_exclusive(NodeList& tasks, int asker);
  void go_hungry(int worker);
  bool feed(int worker);
  void feed_hungry(std::unique_lock<SpinLock>& lock, int asker);

  const Machine& machine_;
  Idle& idle_;
  std::function<void(std::exception_ptr)> report_;
  NodeTasks tasks_;
  Setup setup_;
  Regimes regimes_;  // The last is the current one.
  std::set<std::string> names_;
  std::atomic<Regime*> regime_{nullptr};
  std::atomic<const std::string*> name_{nullptr};
  std::atomic<bool> run_at_once_{false};
  std::vector<Mailbox> mailboxes_;

  alignas(64) std::atomic<int> urgent_{0};
  std::atomic<int> patient_{0};
  alignas(
      64) SpinLock lock_;  // Guards calls to the exclusive policy, its window, and the next two.
  std::vector<Window::Entry*> added_;
  std::vector<Task> announced_;
  alignas(64) std::atomic<int> held_{0};  // How many tasks that policy has.
  alignas(64) Alarm alarm_;
};

}  // namespace tessera::detail
