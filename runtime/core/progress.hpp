// How workers wake the program's threads: those that wait for all tasks, for room in the window,
// or for a hold. A waiter reads the epoch, says what it wants, looks, and then sleeps on the epoch.
#pragma once

#include <atomic>
#include <cstdint>

#include "futex.hpp"

namespace tessera::detail {

/// Adds one to a count for as long as it lives.
class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { count_.fetch_add(1); }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { count_.fetch_sub(1); }

 private:
  std::atomic<int>& count_;
};

class Progress {
 public:
  /// The thread waits for as long as the result lives.
  [[nodiscard]] Counted waiting() { return Counted(waiters_); }
  [[nodiscard]] std::uint32_t epoch() const { return epoch_.load(); }

  /// Asks for a signal when no more than `level` tasks are unfinished.
  void want(std::int64_t level) {
    std::int64_t old = level_.load();
    while (old < level && !level_.compare_exchange_weak(old, level)) {
    }
  }
  [[nodiscard]] bool wanted() const { return waiters_.load() > 0; }

  void report(std::int64_t unfinished) {
    if (unfinished > level_.load()) return;
    // Waiters whose level is lower say so again when they wake.
    level_.store(-1);
    signal();
  }
  void signal() {
    epoch_.fetch_add(1);
    if (sleepers_.load() > 0) futex_wake(epoch_);
  }

  void sleep(std::uint32_t seen, Timeout timeout) {
    sleepers_.fetch_add(1);
    futex_wait(epoch_, seen, timeout);
    sleepers_.fetch_sub(1);
  }

 private:
  alignas(64) std::atomic<std::int64_t> level_{-1};
  std::atomic<std::uint32_t> epoch_{0};
  std::atomic<int> waiters_{0};
  std::atomic<int> sleepers_{0};
};

}  // namespace tessera::detail
