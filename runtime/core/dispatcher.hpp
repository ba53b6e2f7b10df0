// Stands between the runtime and the policy: locks for it, wakes workers for it, and checks it.
//
// A concurrent policy is simply called. An exclusive one is called under a lock, and workers do not
// spin on that lock: one that got nothing is *hungry*, and whoever next changes the policy's state
// asks again for it and puts the task in its mailbox. `auto` on a machine with devices has both.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <tessera/scheduler.hpp>
#include <vector>

#include "idle.hpp"
#include "node.hpp"
#include "tasks.hpp"

namespace tessera::detail {

class Dispatcher {
 public:
  /// `name` is "policy" or "policy:parameter". `report` gets the policy's first fault.
  Dispatcher(const std::string& name, const Machine& machine, const Mapping& mapping, Idle& idle,
             std::function<void(std::exception_ptr)> report);

  /// Whether plain tasks may skip the policy.
  [[nodiscard]] bool run_at_once() const { return run_at_once_; }
  /// The traits of the policy that places tasks on devices.
  [[nodiscard]] const Traits& device_traits() const { return device_traits_; }
  /// Whether a task with a priority above the default is waiting.
  [[nodiscard]] bool urgent_waiting() const { return urgent_.load(std::memory_order_relaxed) > 0; }
  /// Whether one with a priority below it is.
  [[nodiscard]] bool patient_waiting() const {
    return patient_.load(std::memory_order_relaxed) > 0;
  }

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
    if (exclusive_active_.load(std::memory_order_relaxed)) go_hungry(worker);
  }
  void done(Node& node, int worker) {
    if (exclusive_active_.load(std::memory_order_relaxed)) tell_done(node, worker);
  }

  /// Every worker is idle although these tasks are ready. Runs them without the policy.
  void rescue(const std::vector<Node*>& lost);

 private:
  struct alignas(64) Mailbox {
    std::atomic<Node*> task{nullptr};
    std::atomic<bool> hungry{false};
  };

  [[nodiscard]] bool is_concurrent(const Node& node) const;
  void count_priority(const Node& node, int change);
  void mark_ready(Node& node);
  void hand_over(Scheduler& policy, std::span<const Task> tasks);
  void hand_over(Scheduler& policy, Node& node);
  Node* ask(Scheduler& policy, int index);
  void push_concurrent(NodeList& tasks);
  void push_exclusive(NodeList& tasks, int asker);
  void go_hungry(int worker);
  bool feed(int worker);
  void feed_hungry(std::unique_lock<SpinLock>& lock, int asker);
  void tell_done(Node& node, int worker);
  [[nodiscard]] Scheduler& exclusive() const;
  void fault(const std::string& what);
  void fault_by_exception(const std::string& when);

  const Machine& machine_;
  Idle& idle_;
  std::function<void(std::exception_ptr)> report_;
  std::string name_;
  NodeTasks tasks_;
  std::unique_ptr<Scheduler> concurrent_;
  std::unique_ptr<Scheduler> exclusive_;
  std::unique_ptr<Scheduler> stand_in_;  // Takes over from a policy that is at fault.
  Traits device_traits_;
  bool greedy_ = false;
  bool run_at_once_ = false;
  bool labels_ = true;  // Nodes get their labels. That costs too much for the quickest policies.
  bool split_ = false;  // Tasks that a device can run go to the exclusive policy.
  std::atomic<bool> exclusive_active_{false};
  std::atomic<bool> broken_{false};
  std::vector<Mailbox> mailboxes_;

  alignas(64) std::atomic<int> urgent_{0};
  std::atomic<int> patient_{0};
  alignas(64) SpinLock lock_;             // Guards calls to the exclusive policy.
  alignas(64) std::atomic<int> held_{0};  // How many tasks that policy has.
};

}  // namespace tessera::detail
