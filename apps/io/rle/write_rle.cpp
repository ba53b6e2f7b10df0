#include <fmt/format.h>

#include <io/rle.hpp>
#include <limits>

namespace tessera::io {
namespace {

constexpr std::size_t longest_line = 70;  // The format's own limit.
constexpr std::size_t bytes_a_write = std::size_t{1} << 20U;

/// Turns runs of live cells, given in reading order, into text.
class Encoder {
 public:
  Encoder(Point corner, const std::function<void(std::string_view)>& write)
      : left_(corner.x), cursor_(corner), write_(write) {}

  void add_word(Point first, Word bits) {
    while (bits != 0) {
      const int start = std::countr_zero(bits);
      const int length = std::countr_one(bits >> start);
      add_run({first.x + start, first.y}, length);
      bits &= ~bits_between(0, 0, start + length);
    }
  }

  void finish() {
    put(live_, 'o');
    put(1, '!');
    write_(text_ + '\n');
  }

 private:
  /// A run is held back, since the next word may continue it.
  void add_run(Point first, Index length) {
    if (first != cursor_) {
      put(live_, 'o');
      put(first.y - cursor_.y, '$');
      put(first.x - (first.y == cursor_.y ? cursor_.x : left_), 'b');
      live_ = 0;
    }
    live_ += length;
    cursor_ = {first.x + length, first.y};
  }

  void put(Index count, char tag) {
    if (count == 0) return;
    const fmt::format_int digits(count);
    const std::size_t shown = count == 1 ? 0 : digits.size();
    if (column_ + shown + 1 > longest_line) {
      text_ += '\n';
      column_ = 0;
      if (text_.size() >= bytes_a_write) {
        write_(text_);
        text_.clear();
      }
    }
    text_.append(digits.data(), shown).push_back(tag);
    column_ += shown + 1;
  }

  Index left_;
  Point cursor_;
  Index live_ = 0;
  std::string text_;
  std::size_t column_ = 0;
  const std::function<void(std::string_view)>& write_;
};

}  // namespace

Rect LifePattern::extent() const {
  Rect rect = cells.bounds();
  if (universe.board.width != 0) rect = {0, rect.top, universe.board.width, rect.bottom};
  if (universe.board.height != 0) rect = {rect.left, 0, rect.right, universe.board.height};
  return rect;
}

void write_rle(const LifePattern& pattern, const std::function<void(std::string_view)>& write) {
  const Rect extent = pattern.extent();
  const LifeBoard& board = pattern.universe.board;
  write(fmt::format("#CXRLE Pos={},{}\nx = {}, y = {}, rule = {}\n", extent.left - board.width / 2,
                    extent.top - board.height / 2, extent.width(), extent.height(),
                    rule_name(pattern.universe)));

  Encoder encoder({extent.left, extent.top}, write);
  const auto& blocks = pattern.cells.blocks;
  for (auto first = blocks.begin(); first != blocks.end();) {
    const auto last = blocks.upper_bound({std::numeric_limits<Index>::max(), first->first.y});
    for (Index row = 0; row < word_bits; ++row) {
      for (auto it = first; it != last; ++it) {
        const auto& [at, block] = *it;
        encoder.add_word({at.x * word_bits, at.y * word_bits + row}, block[row]);
      }
    }
    first = last;
  }
  encoder.finish();
}

}  // namespace tessera::io
