// Remembers the names that a block of tasks has spelt out, so that later tasks give only a number.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <string_view>

#include "trace_output.hpp"

namespace tessera::detail::trace_format {

class NameCache {
 public:
  /// Writes the name's number, from 1; or 0 and its text, which then takes the next number.
  /// `block` is the start of the block that `out` writes in.
  void write(std::string_view name, const char* block, Encoder& out) noexcept {
    const Key key = key_of(name);
    std::size_t slot = (key.head + std::rotl(key.tail, 29)) * spread >> (64 - slot_bits);
    for (; entries_[slot].number != 0; slot = (slot + 1) % entries_.size()) {
      const Entry& entry = entries_[slot];
      if (entry.key == key && (name.size() <= longest_exact_key ||
                               name == std::string_view(block + entry.offset, name.size()))) {
        out.number(entry.number);
        return;
      }
    }
    out.number(0);
    out.text(name);
    // Half of the slots stay empty. Further names are spelt out each time, until the next block.
    if (++count_ > entries_.size() / 2) return;
    entries_[slot] = {key, static_cast<std::uint32_t>(out.at - name.size() - block), count_};
  }

  void clear() noexcept {
    if (count_ != 0) entries_.fill({});
    count_ = 0;
  }

 private:
  static constexpr int slot_bits = 8;
  static constexpr std::size_t longest_exact_key = 16;

  /// All the bytes of a short name, so that comparing it needs no call. A hash of a long one.
  struct Key {
    std::uint64_t head;
    std::uint64_t tail;
    std::size_t size;
    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Entry {
    Key key;
    std::uint32_t offset;
    std::uint32_t number;
  };

  template <class Word>
  static Key ends_of(std::string_view name) noexcept {
    Word head = 0;
    Word tail = 0;
    std::memcpy(&head, &name.front(), sizeof head);
    std::memcpy(&tail, &name[name.size() - sizeof tail], sizeof tail);
    return {head, tail, name.size()};
  }
  static Key key_of(std::string_view name) noexcept {
    if (name.size() > longest_exact_key)
      return {std::hash<std::string_view>{}(name), 0, name.size()};
    if (name.size() >= 8) return ends_of<std::uint64_t>(name);
    if (name.size() >= 4) return ends_of<std::uint32_t>(name);
    if (name.size() >= 2) return ends_of<std::uint16_t>(name);
    return name.empty() ? Key{} : ends_of<std::uint8_t>(name);
  }

  std::array<Entry, std::size_t{1} << slot_bits> entries_{};
  std::uint32_t count_ = 0;
};

}  // namespace tessera::detail::trace_format
