// Parses a Matrix Market file: a banner, a size, then an entry on each line.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <io/characters.hpp>
#include <io/decimal.hpp>
#include <io/mtx.hpp>
#include <io/reserve.hpp>
#include <limits>
#include <string>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera::io::mtx {
namespace {

constexpr Index most_rows = std::numeric_limits<std::int32_t>::max();

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

/// The whole word must be the number. Fortran programs write a plus sign, which from_chars refuses.
template <class Number>
std::errc parse(std::string_view word, Number& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return end == word.data() + word.size() ? error : std::errc::invalid_argument;
}

/// The first row that an `array` file stores of a column.
std::int32_t first_stored_row(Symmetry symmetry, std::int32_t col) {
  if (symmetry == Symmetry::general) return 0;
  return symmetry == Symmetry::symmetric ? col : col + 1;
}

}  // namespace

Reader::Reader(const TextFile& file) : file_(file), rest_of_file_(file.text()) {
  read_banner();
  read_size();
}

void Reader::fail(Index line, std::string_view cause) const {
  throw Error(fmt::format("{}:{}: {}", file_.name(), std::max<Index>(line, 1), cause));
}

/// Moves to the next line that is not blank, or returns false.
bool Reader::next_line() {
  while (!rest_of_file_.empty()) {
    rest_of_line_ = take_line(rest_of_file_);
    ++line_;
    skip_blanks(rest_of_line_);
    if (!rest_of_line_.empty()) return true;
  }
  return false;
}

bool Reader::next_line_with_data() {
  while (next_line()) {
    if (!rest_of_line_.starts_with('%')) return true;
  }
  return false;
}

/// Empty at the end of the line.
std::string_view Reader::next_word() {
  const auto length = std::ranges::find_if(rest_of_line_, is_blank) - rest_of_line_.begin();
  const std::string_view word = rest_of_line_.substr(0, length);
  rest_of_line_.remove_prefix(length);
  skip_blanks(rest_of_line_);
  return word;
}

void Reader::expect_end_of_line(const char* after) {
  if (rest_of_line_.empty() || rest_of_line_.starts_with('%')) return;
  fail(line_, fmt::format("unexpected {} after {}", excerpt(rest_of_line_), after));
}

void Reader::read_banner() {
  next_line();
  header_.banner_line = line_;
  const std::string mark = lower_case(next_word());
  if (mark != "%%matrixmarket" && mark != "%matrixmarket") {
    fail(line_, "not a Matrix Market file: it does not begin with %%MatrixMarket");
  }
  const auto one_of = [&](std::initializer_list<std::string_view> words, const char* choices) {
    const std::string_view word = next_word();
    std::string lower = lower_case(word);
    if (std::ranges::find(words, lower) == words.end()) {
      fail(line_, fmt::format("the banner has {} where it needs {}",
                              word.empty() ? "nothing" : excerpt(word), choices));
    }
    return lower;
  };
  one_of({"matrix"}, "matrix");
  header_.dense = one_of({"coordinate", "array"}, "coordinate or array") == "array";
  const std::string field =
      one_of({"real", "double", "integer", "pattern", "complex"}, "real, integer or pattern");
  if (field == "complex") fail(line_, "the matrix is complex; only real matrices are supported");
  header_.pattern = field == "pattern";
  if (header_.pattern && header_.dense) fail(line_, "an array cannot be a pattern");
  // A real Hermitian matrix is symmetric.
  const std::string symmetry = one_of({"general", "symmetric", "skew-symmetric", "hermitian"},
                                      "general, symmetric or skew-symmetric");
  if (symmetry != "general") {
    header_.symmetry =
        symmetry.starts_with("skew") ? Symmetry::skew_symmetric : Symmetry::symmetric;
  }
  expect_end_of_line("the banner");
}

void Reader::read_size() {
  if (!next_line_with_data()) fail(line_, "the file ends before the size of the matrix");
  header_.size_line = line_;
  const Index rows = header_.rows = read_whole_number("the number of rows", 1, most_rows);
  const Index cols = header_.cols = read_whole_number("the number of columns", 1, most_rows);
  if (header_.symmetry != Symmetry::general && rows != cols) {
    fail(line_, fmt::format("the matrix is not square ({} x {}), so it cannot have the symmetry "
                            "that the banner gives it",
                            rows, cols));
  }
  if (!header_.dense) {
    header_.entries =
        read_whole_number("the number of entries", 0, std::numeric_limits<Index>::max());
  } else if (header_.symmetry == Symmetry::general) {
    header_.entries = rows * cols;
  } else {
    header_.entries = rows * (header_.symmetry == Symmetry::symmetric ? rows + 1 : rows - 1) / 2;
  }
  expect_end_of_line("the size");
}

Index Reader::read_whole_number(const char* what, Index least, Index most) {
  const std::string_view word = next_word();
  if (word.empty()) fail(line_, fmt::format("{} is missing", what));
  Index number = 0;
  const std::errc error = parse(word, number);
  if (error == std::errc::invalid_argument) {
    fail(line_, fmt::format("{} is {}, which is not a whole number", what, excerpt(word)));
  }
  if (error != std::errc{} || number < least || number > most) {
    fail(line_, fmt::format("{} is {}, which is out of the range {} to {}", what, excerpt(word),
                            least, most));
  }
  return number;
}

void Reader::read_position(Entry& entry) {
  entry.row = static_cast<std::int32_t>(read_whole_number("the row", 1, header_.rows) - 1);
  entry.col = static_cast<std::int32_t>(read_whole_number("the column", 1, header_.cols) - 1);
}

double Reader::read_value() {
  const std::string_view word = next_word();
  if (word.empty()) fail(line_, "the value is missing");
  double value = 0;
  const std::errc error = parse(word, value);
  if (error == std::errc{} && std::isfinite(value)) return value;
  const char* fault = "not a finite number";
  if (error == std::errc::invalid_argument) fault = "not a number such as -1.5e3";
  if (error == std::errc::result_out_of_range) fault = "out of the range of a double";
  fail(line_, fmt::format("the value is {}, which is {}", excerpt(word), fault));
}

/// Takes the next line if it is an entry with nothing odd about it, in one pass.
bool Reader::read_usual_line(Entry& entry) {
  const char* next = rest_of_file_.data();
  const char* const end = next + rest_of_file_.size();
  const auto blanks = [&] {
    const char* const first = next;
    while (is_blank(*next)) ++next;
    return next != first;
  };
  const auto index = [&](std::int32_t& from_0, Index count) {
    Index number = 0;
    if (!decimal::read_whole(next, number) || number < 1 || number > count) return false;
    from_0 = static_cast<std::int32_t>(number - 1);
    return blanks() || header_.pattern;
  };
  blanks();
  if (!header_.dense && !(index(entry.row, header_.rows) && index(entry.col, header_.cols)))
    return false;
  if (!header_.pattern && !decimal::read_real(next, end, entry.value)) return false;
  blanks();
  if (*next == '\r') ++next;
  if (*next != '\n') return false;
  rest_of_file_ = {next + 1, end};
  ++line_;
  return true;
}

std::vector<Entry> Reader::entries() {
  // The header may lie, but an entry takes at least a digit and a line end.
  const Index expected = std::min(header_.entries, std::ssize(rest_of_file_) / 2 + 1);
  require_memory(static_cast<double>(expected) * sizeof(Entry), "reading " + file_.name());
  std::vector<Entry> entries;
  reserve_to_fill(entries, expected);

  Entry entry{.row = first_stored_row(header_.symmetry, 0), .value = 1};
  while (std::ssize(entries) < header_.entries) {
    if (!read_usual_line(entry)) {
      if (!next_line_with_data()) break;
      if (!header_.dense) read_position(entry);
      if (!header_.pattern) entry.value = read_value();
      expect_end_of_line(header_.pattern ? "the column: entries of a pattern have no value"
                                         : "the value");
    }
    entry.line = line_;
    entries.push_back(entry);
    if (header_.dense && ++entry.row == header_.rows) {
      entry.row = first_stored_row(header_.symmetry, ++entry.col);
    }
  }
  if (next_line_with_data()) {
    fail(line_,
         fmt::format("too many entries: line {} announces {}", header_.size_line, header_.entries));
  }
  if (std::ssize(entries) < header_.entries) {
    fail(line_, fmt::format("too few entries: the file ends after {} of the {} that line {} "
                            "announces",
                            entries.size(), header_.entries, header_.size_line));
  }
  return entries;
}

}  // namespace tessera::io::mtx
