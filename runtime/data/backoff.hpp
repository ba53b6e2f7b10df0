// Waiting for a device, which cannot wake a thread cheaply and so has to be polled.
#pragma once

#include <algorithm>
#include <chrono>
#include <tessera/driver.hpp>
#include <tessera/spin_lock.hpp>
#include <thread>

namespace tessera::detail {

/// Polls quickly at first, and then gives the core away for a fraction of the time waited so far.
class Backoff {
 public:
  /// How long to sleep before the next poll. Zero means not at all.
  [[nodiscard]] std::chrono::nanoseconds nap() const {
    constexpr std::int64_t spin_nanoseconds = 100'000;
    constexpr std::int64_t longest_nap = 1'000'000;
    const std::int64_t waited = clock_now() - since_;
    return std::chrono::nanoseconds(waited < spin_nanoseconds ? 0
                                                              : std::min(waited / 16, longest_nap));
  }

  void pause() const {
    if (const auto time = nap(); time.count() > 0) {
      std::this_thread::sleep_for(time);
    } else {
      for (int i = 0; i < 32; ++i) relax();
    }
  }

 private:
  std::int64_t since_ = clock_now();
};

}  // namespace tessera::detail
