// Lets a test hold a kernel, and so a stream, for as long as it likes without timing anything.
#pragma once

#include <cuda_runtime.h>

#include <atomic>

namespace tessera::testing {

/// A flag in host memory that kernels can see. Copies share it, and it lasts as long as the
/// process.
class Latch {
 public:
  Latch() {
    cudaHostAlloc(&flag_, sizeof(int), cudaHostAllocMapped | cudaHostAllocPortable);
    *flag_ = 0;
  }

  /// False if a kernel had given up waiting, as it does after some ten seconds so that no test
  /// hangs.
  [[nodiscard]] bool open() const { return std::atomic_ref(*flag_).exchange(1) == 0; }

  __device__ void wait() const {
    constexpr int most_naps = 100'000;
    constexpr unsigned nanoseconds_a_nap = 100'000;
    volatile int* flag = flag_;
    for (int naps = 0; *flag == 0; ++naps) {
      __nanosleep(nanoseconds_a_nap);
      if (naps == most_naps) *flag = 2;
    }
  }

 private:
  int* flag_ = nullptr;
};

}  // namespace tessera::testing
