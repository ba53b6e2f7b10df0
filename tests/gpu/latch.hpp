// Lets a test hold a kernel, and so a stream, for as long as it likes without timing anything.
#pragma once

#include <cuda_runtime.h>

#include <atomic>

namespace tessera::testing {

/// Flags in host memory that kernels can see. Copies share them, and they last as long as the
/// process.
class Latch {
 public:
  Latch() {
    cudaHostAlloc(&flags_, sizeof(Flags), cudaHostAllocMapped | cudaHostAllocPortable);
    *flags_ = {};
  }

  /// Holds the calling kernel. It gives up after some ten seconds, so that no test hangs.
  __device__ void wait() const {
    constexpr int most_naps = 100'000;
    constexpr unsigned nanoseconds_a_nap = 100'000;
    volatile Flags* flags = flags_;
    flags->arrived = 1;
    __threadfence_system();
    for (int naps = 0; naps < most_naps; ++naps) {
      if (flags->open != 0) return;
      __nanosleep(nanoseconds_a_nap);
    }
    flags->gave_up = 1;
  }

  void await_kernel() const {
    while (std::atomic_ref(flags_->arrived).load() == 0) {
    }
  }

  /// False if the kernel had given up.
  [[nodiscard]] bool open() const {
    std::atomic_ref(flags_->open).store(1);
    return std::atomic_ref(flags_->gave_up).load() == 0;
  }

 private:
  struct Flags {
    int arrived;
    int open;
    int gave_up;
  };

  Flags* flags_ = nullptr;
};

}  // namespace tessera::testing
