#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <io/characters.hpp>
#include <io/rle.hpp>
#include <memory>
#include <optional>
#include <tessera/error.hpp>
#include <tessera/system.hpp>
#include <utility>

namespace tessera::io {
namespace {

// A run holds the cells before, after and in two working boards. Patterns that leave no room for
// that are refused while they are read.
constexpr double copies_of_the_cells = 4;

/// Takes a word in lower case, however it is written, and the blanks around it.
bool take(std::string_view& rest, std::string_view word) {
  rest = trimmed(rest);
  const auto same = [](char given, char wanted) {
    return given == wanted || (given >= 'A' && given <= 'Z' && given - 'A' + 'a' == wanted);
  };
  if (!std::ranges::equal(rest.substr(0, word.size()), word, same)) return false;
  rest = trimmed(rest.substr(word.size()));
  return true;
}

class Reader {
 public:
  explicit Reader(const TextFile& file) : file_(file), rest_(file.text()) {}

  RleFile read() {
    read_comments_and_header();
    place();
    read_body();
    return std::move(result_);
  }

 private:
  [[noreturn]] void fail(std::string_view where, std::string_view cause) const {
    file_.fail(std::to_address(where.begin()), cause);
  }

  bool take_number(std::string_view& rest, Index& number) const {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (error == std::errc::invalid_argument) return false;
    if (error != std::errc{} || number > largest_distance || number < -largest_distance) {
      fail(rest, fmt::format("the number {} is too large; the limit is 10^15",
                             excerpt(rest.substr(0, end - rest.data()))));
    }
    rest.remove_prefix(end - rest.data());
    return true;
  }

  void read_rule(std::string_view text) {
    try {
      result_.pattern.universe = parse_rule(text);
    } catch (const Error& error) {
      fail(text, error.what());
    }
  }

  void read_comment(std::string_view line) {
    // XLife's files name their rule in a comment. With a capital, #R is a position.
    if (line.starts_with("#r ") && line.find('/') != std::string_view::npos) {
      read_rule(trimmed(line.substr(2)));
    }
    if (const auto key = line.find("Pos"); line.starts_with("#CXRLE") && key < line.size()) {
      line.remove_prefix(key);
      position_.emplace();
      if (!(take(line, "pos") && take(line, "=") && take_number(line, position_->x) &&
            take(line, ",") && take_number(line, position_->y))) {
        fail(line, "expected a position such as '#CXRLE Pos=-2,5'");
      }
    }
  }

  void read_header(const std::string_view line) {
    header_ = line.data();
    std::string_view rest = line;
    const bool sized = take(rest, "x") && take(rest, "=") && take_number(rest, size_.x) &&
                       take(rest, ",") && take(rest, "y") && take(rest, "=") &&
                       take_number(rest, size_.y);
    take(rest, ",");
    if (!sized || !(rest.empty() || (take(rest, "rule") && take(rest, "=")))) {
      file_.fail(header_, fmt::format("expected a header such as 'x = 3, y = 3, rule = B3/S23', "
                                      "but found {}",
                                      excerpt(line)));
    }
    if (size_.x < 0 || size_.y < 0) file_.fail(header_, "the header gives a negative size");
    if (!rest.empty()) read_rule(rest);
  }

  void read_comments_and_header() {
    while (header_ == nullptr) {
      if (rest_.empty()) fail(rest_, "there is no header such as 'x = 3, y = 3'");
      const std::string_view line = trimmed(take_line(rest_));
      if (line.starts_with('#')) {
        read_comment(line);
      } else if (!line.empty()) {
        read_header(line);
      }
    }
  }

  /// Golly counts from the middle of a bounded board.
  void place() {
    const LifeBoard& board = result_.pattern.universe.board;
    const Point centred{board.width == 0 ? 0 : -size_.x / 2, board.height == 0 ? 0 : -size_.y / 2};
    const Point from_middle = position_.value_or(centred);
    corner_ = {from_middle.x + board.width / 2, from_middle.y + board.height / 2};
    require_on_board({0, 0, size_.x, size_.y}, header_);
  }

  void require_on_board(const Rect& part, const char* where) const {
    const LifeBoard& board = result_.pattern.universe.board;
    const auto within = [](Index from, Index to, Index side) {
      return side == 0 || (from >= 0 && to <= side);
    };
    if (!within(corner_.x + part.left, corner_.x + part.right, board.width) ||
        !within(corner_.y + part.top, corner_.y + part.bottom, board.height)) {
      file_.fail(where, fmt::format("the pattern does not fit on the board of {}{}",
                                    rule_name(result_.pattern.universe),
                                    position_ ? " at the position that #CXRLE gives" : ""));
    }
  }

  /// Cells gather in a word, because finding a block costs far more than reading a run.
  void flush() {
    result_.pattern.cells.add({corner_.x + word_at_.x * word_bits, corner_.y + word_at_.y}, word_);
    word_ = 0;
  }

  void add_live_run(Index count, const char* where) {
    const Index end = cursor_.x + count;
    if (end > size_.x || cursor_.y >= size_.y) {
      size_ = {std::max(size_.x, end), std::max(size_.y, cursor_.y + 1)};
      require_on_board({cursor_.x, cursor_.y, end, cursor_.y + 1}, where);
    }
    const Index blocks = std::ssize(result_.pattern.cells.blocks) + count / word_bits;
    if (blocks > most_blocks_) {
      file_.fail(where, fmt::format("the pattern needs at least {} of memory, and there is {}",
                                    format_bytes(bytes_a_block * static_cast<double>(blocks)),
                                    format_bytes(static_cast<double>(memory_limit()))));
    }
    for (Index x = cursor_.x / word_bits; x * word_bits < end; ++x) {
      if (word_at_ != Point{x, cursor_.y}) flush();
      word_at_ = {x, cursor_.y};
      word_ |= bits_between(x, cursor_.x, end);
    }
  }

  void read_run(std::optional<Index> given, const char* tag) {
    const Index count = given.value_or(1);
    if (count == 0) file_.fail(tag, "a run has a count of 0");
    if (*tag == '$') {
      cursor_ = {0, cursor_.y + count};
    } else if (*tag == 'o' || *tag == 'A') {
      add_live_run(count, tag);
      cursor_.x += count;
    } else if (*tag == 'b' || *tag == '.') {
      cursor_.x += count;
    } else {
      const bool is_state = (*tag >= 'B' && *tag <= 'X') || (*tag >= 'p' && *tag <= 'y');
      file_.fail(tag, fmt::format("expected b, o, $ or !, but found {}{}", excerpt({tag, 1}),
                                  is_state ? ", a cell of a rule with more than two states" : ""));
    }
    if (std::max(cursor_.x, cursor_.y) > largest_distance) {
      file_.fail(tag, "the pattern is too large; the limit is 10^15 cells a side");
    }
  }

  void read_body() {
    std::optional<Index> count;
    while (!rest_.empty() && rest_[0] != '!') {
      const char* const at = rest_.data();
      rest_.remove_prefix(1);
      if (is_digit(*at)) {
        count = count.value_or(0) * 10 + (*at - '0');
        if (*count > largest_distance) file_.fail(at, "a run is too long; the limit is 10^15");
      } else if (*at == '#') {
        take_line(rest_);
      } else if (!is_space(*at)) {
        read_run(std::exchange(count, std::nullopt), at);
      }
    }
    if (count) fail(rest_, "the pattern ends with a count that no b, o or $ follows");
    // Published files sometimes lack the '!'. One that lacks rows as well was cut short.
    if (const Index rows = cursor_.y + (cursor_.x > 0 ? 1 : 0); rest_.empty() && rows < size_.y) {
      fail(rest_, fmt::format("the file ends without '!' after {} of {} rows; "
                              "was it cut short?",
                              rows, size_.y));
    }
    flush();
    result_.frame = {corner_.x, corner_.y, corner_.x + size_.x, corner_.y + size_.y};
  }

  static constexpr double bytes_a_block = copies_of_the_cells * Cells::bytes_a_block;

  const TextFile& file_;
  std::string_view rest_;
  const Index most_blocks_ =
      static_cast<Index>(static_cast<double>(memory_limit()) / bytes_a_block);
  const char* header_ = nullptr;
  std::optional<Point> position_;
  Point size_;
  Point corner_;  // Where the pattern's first cell lies. The points below are relative to it.
  Point cursor_;
  Point word_at_;
  Word word_ = 0;
  RleFile result_;
};

}  // namespace

RleFile read_rle(const TextFile& file) { return Reader(file).read(); }

}  // namespace tessera::io
