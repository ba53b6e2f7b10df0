// A lock for sections of a few dozen instructions, such as a concurrent policy's queues.
#pragma once

#include <atomic>
#include <thread>

namespace tessera {

/// Tells the processor that this is a busy wait.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Costs one atomic exchange, half of what a mutex does, and never enters the kernel to unlock.
class SpinLock {
 public:
  void lock() noexcept {
    while (locked_.exchange(true, std::memory_order_acquire)) wait_until_free();
  }
  bool try_lock() noexcept {
    return !locked_.load(std::memory_order_relaxed) &&
           !locked_.exchange(true, std::memory_order_acquire);
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait_until_free() const noexcept {
    // After a few microseconds the holder has probably lost its core, perhaps to this thread.
    constexpr int spins_before_yielding = 128;
    for (int spins = 0; locked_.load(std::memory_order_relaxed); ++spins) {
      if (spins < spins_before_yielding) {
        relax();
      } else {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> locked_{false};
};

}  // namespace tessera
