// A set of live cells on the plane, which takes no memory for the empty space between them.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <map>
#include <tessera/geometry.hpp>

namespace tessera::io {

/// Cells side by side. The lowest bit is the leftmost cell.
using Word = std::uint64_t;
inline constexpr Index word_bits = 64;

/// x runs right and y down. Points are ordered as text is read.
struct Point {
  Index x = 0;
  Index y = 0;

  friend constexpr bool operator==(Point, Point) = default;
  friend constexpr std::strong_ordering operator<=>(Point a, Point b) {
    return a.y != b.y ? a.y <=> b.y : a.x <=> b.x;
  }
};

/// `right` and `bottom` are just outside it.
struct Rect {
  Index left = 0;
  Index top = 0;
  Index right = 0;
  Index bottom = 0;

  [[nodiscard]] constexpr Index width() const { return right - left; }
  [[nodiscard]] constexpr Index height() const { return bottom - top; }
  [[nodiscard]] constexpr bool empty() const { return right <= left || bottom <= top; }
  /// The smallest rectangle that holds both.
  [[nodiscard]] Rect with(const Rect& other) const;
  friend constexpr bool operator==(const Rect&, const Rect&) = default;
};

constexpr Index floor_divide(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr Index ceil_divide(Index a, Index b) { return floor_divide(a + b - 1, b); }

/// The bits of word `x` of a row that stand for the cells from `left` up to `right`.
constexpr Word bits_between(Index x, Index left, Index right) {
  const auto lowest = [](Index count) {
    return count <= 0 ? Word{0} : (count >= word_bits ? ~Word{0} : (Word{1} << count) - 1);
  };
  return lowest(right - x * word_bits) & ~lowest(left - x * word_bits);
}

struct Cells {
  /// A square of cells, a word for each row.
  using Block = std::array<Word, word_bits>;
  /// What a block costs, with its node of the map.
  static constexpr double bytes_a_block = sizeof(Block) + 64;

  /// Brings to life those of the 64 cells from `first` whose bits are set.
  void add(Point first, Word bits);
  [[nodiscard]] Cells moved_by(Point distance) const;
  [[nodiscard]] Index population() const;
  /// The smallest rectangle around the cells, or zeros if there are none.
  [[nodiscard]] Rect bounds() const;

  /// Calls `visit(Point)` for every live cell, block by block.
  void for_each(auto visit) const {
    for (const auto& [at, block] : blocks) {
      for (Index row = 0; row < word_bits; ++row) {
        for (Word bits = block[row]; bits != 0; bits &= bits - 1) {
          visit(Point{at.x * word_bits + std::countr_zero(bits), at.y * word_bits + row});
        }
      }
    }
  }

  friend bool operator==(const Cells&, const Cells&) = default;

  /// By position, counted in blocks. No block is empty.
  std::map<Point, Block> blocks;
};

}  // namespace tessera::io
