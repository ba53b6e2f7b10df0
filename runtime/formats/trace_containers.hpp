// Containers for the tens of millions of small things in a large trace.
#pragma once

#include <sys/mman.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "trace_format.hpp"

namespace tessera::detail::trace_format {

/// Does not zero new elements, so a page is first touched by the thread that fills it. Large arrays
/// ask for huge pages, because faults on small ones take longer than decoding.
template <class T>
struct UnzeroedAllocator : std::allocator<T> {
  using std::allocator<T>::allocator;
  T* allocate(std::size_t count) {
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    T* const array = std::allocator<T>::allocate(count);
    void* start = array;
    std::size_t bytes = count * sizeof(T);
    if (std::align(huge_page, 4 * huge_page, start, bytes) != nullptr) {
      madvise(start, bytes - bytes % huge_page, MADV_HUGEPAGE);
    }
    return array;
  }
  template <class U>
  void construct(U* place) {
    ::new (place) U;
  }
};

template <class T>
using Array = std::vector<T, UnzeroedAllocator<T>>;

struct TileKey {
  std::uint64_t store;
  std::uint64_t number;
  friend bool operator==(const TileKey&, const TileKey&) = default;
};

/// What many tasks have in common as a rule, so it is kept once.
struct Description {
  std::uint32_t name;
  int priority;
  Trace::Hints hints;
  friend bool operator==(const Description&, const Description&) = default;
};

/// Ids come in runs. Sixteen in a row get slots in a row, which saves most cache misses.
inline std::size_t hash_of(std::uint64_t id) { return ((id >> 4U) * spread >> 32U) + (id & 15U); }
inline std::size_t hash_of(TileKey key) {
  return hash_of(key.store) + (key.number * spread >> 32U);
}
inline std::size_t hash_of(const Description& key) {
  std::uint64_t hash = key.name;
  for (const std::uint32_t field : {static_cast<std::uint32_t>(key.priority), key.hints.kinds,
                                    static_cast<std::uint32_t>(key.hints.only_worker),
                                    std::bit_cast<std::uint32_t>(key.hints.cost)}) {
    hash = (hash * spread) + field;
  }
  return hash * spread >> 32U;
}
inline std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

/// Numbers distinct keys from 0, in the order in which they are first seen.
template <class Key>
class Numbering {
 public:
  static constexpr std::uint32_t absent = UINT32_MAX;

  template <class Like>
  std::uint32_t number(const Like& key) {
    const std::size_t slot = slot_of(key);
    return slots_[slot] != absent ? slots_[slot] : add(Key(key), slot);
  }
  [[nodiscard]] std::uint32_t find(const Key& key) const { return slots_[slot_of(key)]; }
  /// Adds the keys of `other`, and returns the number here for each number there.
  Array<std::uint32_t> merge(Numbering other) {
    Array<std::uint32_t> numbers;
    other.stop_numbering();
    numbers.reserve(other.size());
    reserve(std::size_t{size()} + other.size());
    for (const Key& key : other.keys_) numbers.push_back(number(key));
    return numbers;
  }

  void reserve(std::size_t keys) {
    keys_.reserve(keys);
    if (2 * keys <= slots_.size()) return;
    slots_.assign(std::bit_ceil(2 * keys), absent);
    for (std::uint32_t i = 0; i < size(); ++i) slots_[slot_of(keys_[i])] = i;
  }

  /// Frees the table. Only `size` and `operator[]` may be used afterwards.
  void stop_numbering() { slots_ = Array<std::uint32_t>(); }

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(keys_.size()); }
  const Key& operator[](std::uint32_t number) const { return keys_[number]; }

 private:
  template <class Like>
  [[nodiscard]] std::size_t slot_of(const Like& key) const {
    constexpr std::size_t step = 17;  // Past a run of ids, and odd so that it reaches every slot.
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = hash_of(key) & mask;
    while (slots_[slot] != absent && keys_[slots_[slot]] != key) slot = (slot + step) & mask;
    return slot;
  }

  [[gnu::noinline]] std::uint32_t add(Key key, std::size_t slot) {
    slots_[slot] = size();
    keys_.push_back(std::move(key));
    if (2 * keys_.size() > slots_.size()) reserve(slots_.size());
    return size() - 1;
  }

  // Large enough that the few thousand keys of a usual trace seldom collide.
  static constexpr std::size_t first_slots = 1 << 14;

  Array<Key> keys_;
  Array<std::uint32_t> slots_ = Array<std::uint32_t>(first_slots, absent);
};

}  // namespace tessera::detail::trace_format
