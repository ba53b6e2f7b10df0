// Runs a function of yours with the widest vector instructions that the processor has, in a program
// that was compiled for any processor.
#pragma once

#include <tessera/geometry.hpp>  // TESSERA_HOST_DEVICE

/// Before a loop: no iteration reads or writes what another writes, so it may be vectorised.
#if defined(__CUDA_ARCH__)
#define TESSERA_INDEPENDENT_ITERATIONS
#elif defined(__clang__)
#define TESSERA_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define TESSERA_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

// GCC leaves most loops scalar at -O2, and would fuse a multiply and an add wherever the
// instructions allow it, which changes the last bits.
#if defined(__clang__) || !defined(__OPTIMIZE__)
#define TESSERA_DETAIL_FLATTEN gnu::flatten, gnu::noinline
#else
#define TESSERA_DETAIL_FLATTEN gnu::flatten, gnu::noinline, gnu::optimize("O3", "fp-contract=off")
#endif

namespace tessera {

/// The width in bytes of the vectors that `vectorised` uses on this processor: 16, 32 or 64.
inline int vector_bytes() {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    return 64;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 32;
#endif
  return 16;
}

namespace detail {

template <class Function>
[[TESSERA_DETAIL_FLATTEN]] auto with_plain_vectors(const Function& function) {
  return function();
}

#ifdef __x86_64__
template <class Function>
[[TESSERA_DETAIL_FLATTEN, gnu::target("avx2,fma")]] auto with_avx2(const Function& function) {
  return function();
}

template <class Function>
[[TESSERA_DETAIL_FLATTEN, gnu::target("avx2,fma,avx512f,avx512vl,avx512dq,avx512bw")]] auto
with_avx512(const Function& function) {
  return function();
}
#endif

}  // namespace detail

/// Returns `function()`. The function, and all that it calls and the compiler can see, is compiled
/// once for each instruction set. Put a whole loop in it: the choice costs a few nanoseconds. Copy
/// captured numbers into local variables before the loop, or a store might seem to change them.
template <class Function>
auto vectorised(const Function& function) {
#ifdef __x86_64__
  const int bytes = vector_bytes();
  if (bytes == 64) return detail::with_avx512(function);
  if (bytes == 32) return detail::with_avx2(function);
#endif
  return detail::with_plain_vectors(function);
}

}  // namespace tessera
