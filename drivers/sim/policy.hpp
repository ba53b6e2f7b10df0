// Calls a policy as the runtime's dispatcher does, and turns what it throws into its fault.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tessera/simulation.hpp>
#include <vector>

namespace tessera::sim {

/// A concurrent policy, an exclusive one, or as for `auto` with devices, one of each.
class Policy {
 public:
  Policy(const SimulationOptions& options, const Setup& setup);

  /// Those of the policy that places tasks on devices.
  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] bool sees_window() const { return exclusive_ != nullptr && traits_.sees_window; }
  [[nodiscard]] bool run_at_once() const { return run_at_once_; }
  /// Whether a worker that gets nothing shows that there is nothing for its like.
  [[nodiscard]] bool greedy() const { return greedy_ && exclusive_ == nullptr; }
  [[nodiscard]] bool holds_tasks() const { return held_concurrent_ + held_exclusive_ > 0; }
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(spent_).count(); }

  // `for_a_device` says which of two policies a task belongs to.
  [[nodiscard]] bool is_exclusive(bool for_a_device) const {
    return exclusive_ != nullptr && (concurrent_ == nullptr || for_a_device);
  }
  void announce(std::span<const Task> tasks);
  /// A greedy policy gets the tasks for any core together, at `flush`.
  void push(Task task, bool for_a_device);
  void flush();
  std::optional<Task> pop(Worker worker);
  void done(Task task, Worker worker);
  std::vector<Counter> counters();

 private:
  void call(auto action, auto when);

  std::string name_;
  bool timed_;
  std::vector<std::unique_ptr<Scheduler>> owned_;
  Scheduler* concurrent_ = nullptr;
  Scheduler* exclusive_ = nullptr;
  Traits traits_;
  bool greedy_ = false;
  bool run_at_once_ = false;
  std::size_t held_concurrent_ = 0;
  std::size_t held_exclusive_ = 0;
  std::vector<Task> together_;
  std::chrono::steady_clock::duration spent_{};
};

}  // namespace tessera::sim
