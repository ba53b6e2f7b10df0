#include "pool.hpp"

#include <algorithm>

#include "api.hpp"

namespace tessera::drivers {
namespace {

// Each slab doubles the pool, within these bounds. Larger slabs mean fewer calls to CUDA, but keep
// more unused memory from other programs.
constexpr std::size_t smallest_slab = std::size_t{64} << 20U;
constexpr std::size_t largest_slab = std::size_t{2} << 30U;

}  // namespace

std::size_t Pool::headroom(std::size_t device_bytes) {
  return std::min(device_bytes / 16, std::size_t{1} << 30U);
}

Pool::~Pool() {
  for (const auto& [start, bytes] : arena_.slabs()) cudaFree(start);
}

std::byte* Pool::allocate(std::size_t bytes) {
  if (std::byte* block = arena_.take(bytes)) return block;
  if (!grow(Arena::padded(bytes))) {
    // Slabs that are too small for this block can make room for one that is not.
    const auto empty = arena_.remove_empty_slabs();
    for (const std::span<std::byte> slab : empty) {
      held_ -= slab.size();
      check(cudaFree(slab.data()), "free memory");
    }
    if (empty.empty() || !grow(Arena::padded(bytes))) return nullptr;
  }
  return arena_.take(bytes);
}

bool Pool::grow(std::size_t needed) {
  // Asked each time, because other processes come and go.
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure its memory");
  const std::size_t room = free - std::min(free, headroom(total));
  if (needed > room) return false;

  // Blocks tend to have one size, so a slab is a whole number of this one.
  const std::size_t wanted = std::min(room, std::clamp(held_, smallest_slab, largest_slab));
  for (const std::size_t bytes : {std::max(needed, wanted / needed * needed), needed}) {
    void* slab = nullptr;
    const cudaError_t status = cudaMalloc(&slab, bytes);
    if (status == cudaErrorMemoryAllocation) continue;
    check(status, "allocate memory");
    arena_.add_slab({static_cast<std::byte*>(slab), bytes});
    held_ += bytes;
    return true;
  }
  return false;
}

}  // namespace tessera::drivers
