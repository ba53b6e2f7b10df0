#include <algorithm>
#include <io/cells.hpp>

namespace tessera::io {

Rect Rect::with(const Rect& other) const {
  if (empty()) return other;
  if (other.empty()) return *this;
  return {std::min(left, other.left), std::min(top, other.top), std::max(right, other.right),
          std::max(bottom, other.bottom)};
}

void Cells::add(Point first, Word bits) {
  const Point at{floor_divide(first.x, word_bits), floor_divide(first.y, word_bits)};
  const Index column = first.x - at.x * word_bits;
  const Index row = first.y - at.y * word_bits;
  const Word here = bits << column;
  const Word next = column == 0 ? 0 : bits >> (word_bits - column);
  if (here != 0) blocks[at][row] |= here;
  if (next != 0) blocks[{at.x + 1, at.y}][row] |= next;
}

Cells Cells::moved_by(Point distance) const {
  if (distance == Point{}) return *this;
  Cells moved;
  for (const auto& [at, block] : blocks) {
    for (Index row = 0; row < word_bits; ++row) {
      moved.add({at.x * word_bits + distance.x, at.y * word_bits + row + distance.y}, block[row]);
    }
  }
  return moved;
}

Index Cells::population() const {
  Index count = 0;
  for (const auto& [at, block] : blocks) {
    for (const Word bits : block) count += std::popcount(bits);
  }
  return count;
}

Rect Cells::bounds() const {
  Rect all;
  for (const auto& [at, block] : blocks) {
    Word columns = 0;
    Word rows = 0;
    for (Index row = 0; row < word_bits; ++row) {
      columns |= block[row];
      rows |= Word{block[row] != 0} << row;
    }
    const Point corner{at.x * word_bits, at.y * word_bits};
    all = all.with({corner.x + std::countr_zero(columns), corner.y + std::countr_zero(rows),
                    corner.x + word_bits - std::countl_zero(columns),
                    corner.y + word_bits - std::countl_zero(rows)});
  }
  return all;
}

}  // namespace tessera::io
