// A started policy, with what follows from its traits. A runtime has one at a time.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <tessera/detail/policy_faults.hpp>
#include <tessera/scheduler.hpp>

#include "window.hpp"

namespace tessera::detail {

struct Regime {
  /// With no `policy`, `name` says which to make.
  Regime(std::unique_ptr<Scheduler> policy, const std::string& name, const Setup& setup);

  /// Whether the task goes to the concurrent policy.
  [[nodiscard]] bool is_concurrent(const Node& node) const {
    return concurrent != nullptr && !broken.load(std::memory_order_relaxed) &&
           (!locks || is_for_cores_only(node));
  }
  /// Whether workers have mailboxes to look at.
  [[nodiscard]] bool has_exclusive() const {
    return locks || broken.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool shows(const Node& node) const { return window && window->shows(node); }
  /// The policy to call under the lock.
  [[nodiscard]] Scheduler& locked() const { return broken.load() ? *stand_in : *exclusive; }
  /// The policy that a fault is laid to.
  [[nodiscard]] std::string culprit() const {
    return deputy != nullptr ? deputy->acts_for() : name;
  }
  /// Makes it one that holds no task.
  void renew_stand_in();

  std::string name;
  const policy_fault::Deputy* deputy = nullptr;  ///< The only policy, if it is one.
  /// With both, the exclusive one gets the tasks that a device can run.
  std::unique_ptr<Scheduler> concurrent;
  std::unique_ptr<Scheduler> exclusive;
  std::unique_ptr<Scheduler> stand_in;  ///< Takes over from a policy that is at fault.
  std::unique_ptr<Window> window;       ///< If the exclusive policy sees it.
  Traits device_traits;                 ///< Of the policy that places tasks on devices.
  bool locks = false;  ///< It has an exclusive policy, or had until it was replaced.
  bool greedy = false;
  bool names_worker = false;
  bool run_at_once = false;
  bool allows_batches = false;  ///< Tasks may skip it, so several may go to a device as one.
  bool labels = true;  ///< Nodes get their labels. That costs too much for the quickest policies.
  std::atomic<bool> broken{false};
};

}  // namespace tessera::detail
