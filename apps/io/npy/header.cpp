// The header: {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }, with keys in any order.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <io/text_file.hpp>
#include <utility>

#include "parts.hpp"

namespace tessera::io {
namespace {

constexpr std::size_t most_axes = 64;  // As in NumPy.

std::string_view name_of_refused(char kind) {
  switch (kind) {
    case 'b':
    case '?':
      return "booleans";
    case 'c':
      return "complex numbers";
    case 'f':
      return "extended-precision floats";
    case 'm':
      return "time differences";
    case 'M':
      return "dates";
    case 'O':
      return "Python objects";
    case 'a':
    case 'S':
    case 'U':
      return "strings";
    case 'V':
      return "raw records";
    default:
      return "elements of an unknown type";
  }
}

class Parser {
 public:
  Parser(std::string_view text, const NpyFile& file) : rest_(text), file_(file) {}

  NpyHeader dictionary() {
    constexpr std::array<std::string_view, 3> keys{"descr", "fortran_order", "shape"};
    std::array<bool, keys.size()> seen{};
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      const auto which = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
      if (which == keys.size()) file_.fail("its header has the unknown key " + excerpt(key));
      if (std::exchange(seen[which], true)) file_.fail("its header repeats " + excerpt(key));
      expect(":");
      if (key == "descr") type();
      if (key == "fortran_order") order();
      if (key == "shape") shape();
      if (!take(",") && !rest_.starts_with('}')) damaged("',' or '}'");
    }
    for (std::size_t which = 0; which < keys.size(); ++which) {
      if (!seen[which]) file_.fail("its header lacks " + excerpt(keys[which]));
    }
    return std::move(header_);
  }

 private:
  [[noreturn]] void damaged(std::string_view wanted) const {
    file_.fail(fmt::format("its header is damaged: expected {} at {}", wanted, excerpt(rest_)));
  }

  [[noreturn]] void refuse(std::string_view what) const {
    file_.fail(fmt::format("it holds {}; save it as float32, float64 or integers", what));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged(excerpt(token));
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) damaged("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void type() {
    if (take("[") || take("(")) refuse("a structured type");
    const std::string_view whole = quoted();
    std::string_view code = whole;
    header_.swapped = code.starts_with(std::endian::native == std::endian::little ? '>' : '<');
    if (code.find_first_of("<>=|") == 0) code.remove_prefix(1);
    const char kind = code.empty() ? '\0' : code[0];
    const int bytes = code.size() == 2 ? code[1] - '0' : 0;
    const bool integer = kind == 'i' || kind == 'u';
    const bool usual = bytes == 2 || bytes == 4 || bytes == 8 || (integer && bytes == 1);
    if (!usual || (!integer && kind != 'f')) {
      refuse(fmt::format("{} ({})", name_of_refused(kind), excerpt(whole)));
    }
    using Kind = NpyHeader::Kind;
    header_.kind = !integer      ? Kind::floating
                   : kind == 'i' ? Kind::signed_integer
                                 : Kind::unsigned_integer;
    header_.element_bytes = bytes;
  }

  void order() {
    header_.fortran_order = take("True");
    if (!header_.fortran_order && !take("False")) damaged("True or False");
  }

  void shape() {
    expect("(");
    while (!take(")")) {
      Index length = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (error != std::errc() || length < 0) damaged("the length of an axis");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // Python 2 wrote long integers so.
      header_.shape.push_back(length);
      if (header_.shape.size() > most_axes) {
        file_.fail(fmt::format("its array has more than {} axes", most_axes));
      }
      if (!take(",") && !rest_.starts_with(')')) damaged("',' or ')'");
    }
  }

  std::string_view rest_;
  const NpyFile& file_;
  NpyHeader header_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text, const NpyFile& file) {
  return Parser(text, file).dictionary();
}

}  // namespace tessera::io
