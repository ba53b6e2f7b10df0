#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <io/life_rule.hpp>
#include <io/text_file.hpp>
#include <optional>
#include <tessera/error.hpp>

namespace tessera::io {
namespace {

constexpr auto nowhere = std::string_view::npos;

[[noreturn]] void refuse(std::string_view rule, std::string_view cause) {
  throw Error(fmt::format("the rule {} {}", excerpt(rule), cause));
}

bool take(std::string_view& rest, char letter) {
  if (!rest.starts_with(letter)) return false;
  rest.remove_prefix(1);
  return true;
}

unsigned take_counts(std::string_view& rest) {
  unsigned counts = 0;
  for (; !rest.empty() && rest[0] >= '0' && rest[0] <= '8'; rest.remove_prefix(1)) {
    counts |= 1U << (rest[0] - '0');
  }
  return counts;
}

std::optional<LifeRule> totalistic_rule(std::string_view rest) {
  if (rest == "life") return LifeRule{};
  const bool birth_first = take(rest, 'b');
  const bool lettered = birth_first || take(rest, 's');
  const unsigned first = take_counts(rest);
  const bool slash = take(rest, '/');
  if (lettered ? !take(rest, birth_first ? 's' : 'b') : !slash) return std::nullopt;
  const unsigned second = take_counts(rest);
  if (!rest.empty()) return std::nullopt;
  return birth_first ? LifeRule{first, second} : LifeRule{second, first};
}

/// Says which other family a name belongs to.
std::string_view why_unknown(std::string_view name) {
  if (name.ends_with("history") || name.ends_with("super") || name == "wireworld" ||
      std::ranges::count(name, '/') > 1) {
    return "has more than two states; only two-state rules such as B3/S23 are supported";
  }
  if (name.size() > 1 && totalistic_rule(name.substr(0, name.size() - 1))) {
    if (name.back() == 'h') return "is for a hexagonal grid, which is not supported";
    if (name.back() == 'v') return "is for the von Neumann neighbourhood, which is not supported";
  }
  if (name.starts_with('b') && name.find("/s") != nowhere &&
      name.find_first_of("-aceijknqrtwyz") != nowhere) {
    return "is not totalistic; only rules that count neighbours, such as B3/S23, are supported";
  }
  return "is not a two-state rule of the form B3/S23, with counts from 0 to 8";
}

bool take_side(std::string_view& rest, Index& side) {
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), side);
  rest.remove_prefix(end - rest.data());
  return error == std::errc{} && side >= 0 && side <= largest_distance;
}

LifeBoard parse_board(std::string_view rest, std::string_view rule) {
  const auto unsupported = [&](std::string_view shape) {
    refuse(rule, fmt::format("names {}; only a torus (:T) and a plane (:P) are supported", shape));
  };
  if (rest.starts_with('k')) unsupported("a Klein bottle");
  if (rest.starts_with('c')) unsupported("a cross-surface");
  if (rest.starts_with('s')) unsupported("a sphere");
  if (rest.find_first_of("+-*") != nowhere) unsupported("a board with shifted or twisted edges");

  LifeBoard board{.torus = take(rest, 't')};
  bool valid = (board.torus || take(rest, 'p')) && take_side(rest, board.width);
  board.height = board.width;
  if (take(rest, ',')) valid = valid && take_side(rest, board.height);
  if (!valid || !rest.empty()) {
    refuse(rule, "has no valid board after its colon; write :T31,20 with sides of at most 10^15");
  }
  return board.width == 0 && board.height == 0 ? LifeBoard{} : board;
}

std::string digits(unsigned counts) {
  std::string text;
  for (char digit = '0'; counts != 0; ++digit, counts >>= 1U) {
    if ((counts & 1U) != 0) text += digit;
  }
  return text;
}

}  // namespace

LifeUniverse parse_rule(std::string_view text) {
  std::string plain;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) plain += static_cast<char>(std::tolower(letter));
  }
  const std::size_t colon = plain.find(':');
  const std::string name = plain.substr(0, colon);
  const std::optional<LifeRule> rule = totalistic_rule(name);
  if (!rule) refuse(text, why_unknown(name));
  if ((rule->birth & 1U) != 0) {
    refuse(text, "has B0, which brings all empty space to life; such rules are not supported");
  }
  return {*rule, colon == nowhere ? LifeBoard{} : parse_board(plain.substr(colon + 1), text)};
}

std::string rule_name(const LifeUniverse& universe) {
  const auto& [rule, board] = universe;
  std::string name = fmt::format("B{}/S{}", digits(rule.birth), digits(rule.survival));
  if (board.width == 0 && board.height == 0) return name;
  return fmt::format("{}:{}{},{}", name, board.torus ? 'T' : 'P', board.width, board.height);
}

}  // namespace tessera::io
