#include "arena.hpp"

#include <iterator>

namespace tessera::drivers {

void Arena::add_slab(std::span<std::byte> slab) {
  slabs_.emplace(slab.data(), slab.size());
  add_gap(slab.data(), slab.size());
}

std::vector<std::span<std::byte>> Arena::remove_empty_slabs() {
  std::vector<std::span<std::byte>> empty;
  for (const auto& [start, bytes] : slabs_) {
    if (gaps_by_size_.contains({bytes, start})) empty.emplace_back(start, bytes);
  }
  for (const std::span<std::byte> slab : empty) {
    remove_gap(slab.data());
    slabs_.erase(slab.data());
  }
  return empty;
}

std::byte* Arena::take(std::size_t bytes) {
  bytes = padded(bytes);
  const auto best = gaps_by_size_.lower_bound({bytes, nullptr});
  if (best == gaps_by_size_.end()) return nullptr;
  std::byte* const block = best->second;
  const std::size_t rest = remove_gap(block) - bytes;
  if (rest != 0) add_gap(block + bytes, rest);
  return block;
}

void Arena::put_back(std::byte* block, std::size_t bytes) {
  std::byte* start = block;
  std::byte* end = block + padded(bytes);
  // Slabs may be adjacent, but a copy cannot cross from one to the next, so neither may a gap.
  if (gaps_.contains(end) && !slabs_.contains(end)) end += remove_gap(end);
  const auto after = gaps_.lower_bound(block);
  if (after != gaps_.begin() && !slabs_.contains(block)) {
    const auto [before, before_bytes] = *std::prev(after);
    if (before + before_bytes == block) start -= remove_gap(before);
  }
  add_gap(start, end - start);
}

void Arena::add_gap(std::byte* start, std::size_t bytes) {
  gaps_.emplace(start, bytes);
  gaps_by_size_.emplace(bytes, start);
}

std::size_t Arena::remove_gap(std::byte* start) {
  const std::size_t bytes = gaps_.extract(start).mapped();
  gaps_by_size_.erase({bytes, start});
  return bytes;
}

}  // namespace tessera::drivers
