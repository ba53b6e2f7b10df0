// Sleeping on a word. `std::atomic::wait` would do, but it has no time-out.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>
#include <optional>

namespace tessera::detail {

using Timeout = std::optional<std::chrono::nanoseconds>;

/// Sleeps while the word has the value. May return early.
template <class T>
void futex_wait(const std::atomic<T>& word, T value, Timeout timeout) {
  static_assert(sizeof word == sizeof(std::uint32_t));
  const auto nanoseconds = timeout.value_or(std::chrono::nanoseconds{}).count();
  const timespec time{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, static_cast<std::uint32_t>(value),
          timeout ? &time : nullptr);
}

template <class T>
void futex_wake(const std::atomic<T>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace tessera::detail
