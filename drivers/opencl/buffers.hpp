// A device's memory. OpenCL 1.2 has no device pointers, so each block gets an address that no host
// memory can have, made of the number of its buffer and an offset.
//
// Blocks are not cut from larger buffers, because OpenCL leaves it undefined what happens when two
// queues change one buffer at the same time. Released buffers are kept for blocks of their size.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <tessera/opencl.hpp>
#include <vector>

#include "api.hpp"

namespace tessera::drivers::cl {

/// Any thread may call it.
class Buffers {
 public:
  Buffers(cl_context context, cl_device_id device, std::size_t capacity);

  /// Null if there is no room.
  std::byte* allocate(std::size_t bytes);
  void release(const std::byte* block);
  /// No buffer for null. Throws for an address that is in no block, nor at the end of one.
  [[nodiscard]] OpenclBuffer find(const void* address) const;

 private:
  struct Slot {
    OwnedMemory memory{};
    std::size_t bytes = 0;
  };

  [[nodiscard]] OwnedMemory create(std::size_t bytes) const;
  void drop_largest_spare();

  cl_context context_;
  OwnedQueue queue_;  ///< Its own, so that it waits for no stream.
  std::size_t capacity_;
  std::size_t largest_block_;

  mutable std::mutex mutex_;  ///< Guards what follows.
  std::vector<Slot> slots_;
  std::vector<std::size_t> empty_slots_;
  std::multimap<std::size_t, std::size_t> spare_slots_;  ///< By their size.
  std::size_t held_bytes_ = 0;                           ///< Spare ones included.
  std::size_t spare_bytes_ = 0;
};

}  // namespace tessera::drivers::cl
