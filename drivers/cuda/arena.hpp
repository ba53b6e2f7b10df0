// Cuts large slabs of memory into blocks. It never touches the memory, which may be a device's.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace tessera::drivers {

/// Best fit, with free neighbours joined, so that blocks of one size serve later for any other.
class Arena {
 public:
  static constexpr std::size_t alignment = 256;

  /// What a block of `bytes` really takes.
  static constexpr std::size_t padded(std::size_t bytes) {
    return bytes == 0 ? alignment : (bytes + alignment - 1) / alignment * alignment;
  }

  /// The slab's start and size are multiples of `alignment`.
  void add_slab(std::span<std::byte> slab);
  /// Gives up the slabs that hold no block.
  std::vector<std::span<std::byte>> remove_empty_slabs();
  [[nodiscard]] const std::map<std::byte*, std::size_t>& slabs() const { return slabs_; }

  /// Null if no gap is large enough.
  std::byte* take(std::size_t bytes);
  void put_back(std::byte* block, std::size_t bytes);

 private:
  void add_gap(std::byte* start, std::size_t bytes);
  std::size_t remove_gap(std::byte* start);

  std::map<std::byte*, std::size_t> slabs_;
  std::map<std::byte*, std::size_t> gaps_;
  std::set<std::pair<std::size_t, std::byte*>> gaps_by_size_;
};

}  // namespace tessera::drivers
