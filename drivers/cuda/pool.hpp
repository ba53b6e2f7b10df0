// A device's memory. CUDA's own calls are slow, and `cudaFree` waits for every stream, so the pool
// takes large slabs and keeps them.
#pragma once

#include <cstddef>

#include "arena.hpp"

namespace tessera::drivers {

/// The device is current in every call.
class Pool {
 public:
  /// Left free for what kernels and libraries take by themselves: code, stacks and workspaces.
  static std::size_t headroom(std::size_t device_bytes);

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Null if there is no room.
  std::byte* allocate(std::size_t bytes);
  void release(std::byte* memory, std::size_t bytes) { arena_.put_back(memory, bytes); }

 private:
  bool grow(std::size_t needed);

  Arena arena_;
  std::size_t held_ = 0;
};

}  // namespace tessera::drivers
