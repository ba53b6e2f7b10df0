// A queue of ready tasks for a concurrent policy. Looking at an empty one takes no lock.
#pragma once

#include <atomic>
#include <mutex>
#include <tessera/scheduler.hpp>
#include <tessera/spin_lock.hpp>

#include "ready_queue.hpp"

namespace tessera::policies {

class alignas(64) LockedQueue {
 public:
  /// The priority of its first task, or `none`.
  [[nodiscard]] long long top() const { return top_.load(std::memory_order_relaxed); }
  static constexpr long long none = -(1LL << 40);

  void push(Task task) {
    const int priority = task.priority();
    const std::lock_guard lock(lock_);
    tasks_.push(task, priority);
    top_.store(tasks_.top_priority(), std::memory_order_relaxed);
  }

  std::optional<Task> pop(Worker worker) {
    if (top() == none) return std::nullopt;
    const std::lock_guard lock(lock_);
    const std::optional<Task> task = tasks_.pop([&](Task task) { return worker.can_run(task); });
    top_.store(tasks_.empty() ? none : tasks_.top_priority(), std::memory_order_relaxed);
    return task;
  }

 private:
  std::atomic<long long> top_{none};
  SpinLock lock_;
  ReadyQueue<Task> tasks_;
};

}  // namespace tessera::policies
