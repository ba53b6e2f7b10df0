// Asking for a cache line before it is needed.
#pragma once

namespace tessera::detail {

inline void prefetch_to_read(const void* address) { __builtin_prefetch(address); }

/// Takes the line from other cores' caches too, so that a store to it need not wait.
inline void prefetch_to_write(const void* address) {
#ifdef __x86_64__
  // Every x86-64 accepts this instruction, but compilers use it only for a named processor.
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace tessera::detail
