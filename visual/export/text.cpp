#include "text.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

namespace tessera::exports {
namespace {

// Graphviz's reader refuses a string of over 16 KiB, and a byte may be spelt with five.
constexpr std::size_t longest_label = 1000;

/// The length of the UTF-8 character that begins `text`. 0 if there is none, or a control
/// character.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned first = byte(0);
  if (first < 0x80) return first >= ' ' && first != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  unsigned code = first & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  constexpr std::array least{0xa0U, 0x800U, 0x10000U};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

struct Replacement {
  char character;
  std::string_view by;
};

/// `escape` is how the format writes `\x`. A name is cut after `longest` bytes.
std::string in_quotes(std::string_view name, std::initializer_list<Replacement> replacements,
                      std::string_view escape, std::size_t longest = SIZE_MAX) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "\"";
  std::size_t at = 0;
  while (at < std::min(name.size(), longest)) {
    const std::size_t length = character_length(name.substr(at));
    const auto* special = std::ranges::find(replacements, name[at], &Replacement::character);
    if (special != replacements.end()) {
      text += special->by;
    } else if (length != 0) {
      text += name.substr(at, length);
    } else {
      const auto byte = static_cast<unsigned char>(name[at]);
      text.append(escape).append({digits[byte / 16], digits[byte % 16]});
    }
    at += std::max<std::size_t>(length, 1);
  }
  return text.append(at < name.size() ? "...\"" : "\"");
}

}  // namespace

void Text::flush() {
  if (size_ != 0) sink_({buffer_.data(), std::exchange(size_, 0)});
}

void Text::add_integer(std::int64_t number) {
  if (capacity - size_ < longest_number) flush();
  char* const at = buffer_.data() + size_;
  size_ += static_cast<std::size_t>(std::to_chars(at, at + longest_number, number).ptr - at);
}

void Text::add_decimal(std::int64_t number, int places) {
  if (number < 0) add('-');
  const std::int64_t magnitude = std::abs(number);
  const std::int64_t unit = places == 3 ? 1000 : 1'000'000'000;
  const std::int64_t whole = places == 3 ? magnitude / 1000 : magnitude / 1'000'000'000;
  add_integer(whole);
  // A leading 1 keeps the fraction's zeros, and then gives its place to the point.
  add_integer(unit + (magnitude - whole * unit));
  buffer_[size_ - static_cast<std::size_t>(places) - 1] = '.';
}

std::string json_string(std::string_view name) {
  return in_quotes(
      name, {{'"', R"(\")"}, {'\\', R"(\\)"}, {'\n', R"(\n)"}, {'\r', R"(\r)"}, {'\t', R"(\t)"}},
      R"(\\x)");
}

std::string csv_field(std::string_view name) {
  std::string field =
      in_quotes(name, {{'"', R"("")"}, {'\n', "\n"}, {'\r', "\r"}, {'\t', "\t"}}, R"(\x)");
  // A spreadsheet would take these for the start of a formula, in quotes too.
  const std::size_t first = name.find_first_not_of(' ');
  if (first != name.npos && std::string_view("=+-@\t\r\n").find(name[first]) != name.npos) {
    field.insert(field.begin() + 1, '\'');
  }
  return field;
}

std::string paje_string(std::string_view name) {
  // The format has no escapes and no empty strings. These spellings keep distinct names distinct.
  if (name.empty()) return R"("\empty")";
  return in_quotes(name, {{'"', R"(\x22)"}, {'\\', R"(\\)"}}, R"(\x)");
}

std::string dot_string(std::string_view name) {
  // In a label, Graphviz expands HTML's entities and escapes such as `\N`.
  return in_quotes(name, {{'"', R"(\")"}, {'\\', R"(\\)"}, {'&', "&amp;"}, {'\n', R"(\n)"}},
                   R"(\\x)", longest_label);
}

std::vector<std::string> task_names(const Trace& trace, std::string (*quote)(std::string_view)) {
  std::vector<std::string> names(trace.name_count());
  for (std::uint32_t name = 0; name < names.size(); ++name) names[name] = quote(trace.name(name));
  return names;
}

std::string notes_of(const Trace& trace, Trace::Node task) {
  std::string text;
  for (const Trace::Note& note : trace.notes(task))
    text.append(text.empty() ? "" : "\n").append(note.text);
  return text;
}

std::string caveats(const Trace& trace, std::string_view comment) {
  std::string text;
  const auto add = [&](std::string_view line) { text.append(comment).append(line).append("\n"); };
  if (trace.run_kind() == Trace::RunKind::simulated) add("The run was simulated.");
  if (trace.run_kind() == Trace::RunKind::dry)
    add("This was a dry run, so its times mean nothing.");
  if (!trace.complete()) add("The trace was cut short.");
  return text;
}

std::string_view outcome_name(Trace::Outcome outcome) {
  constexpr std::array<std::string_view, 3> names{"done", "failed", "cancelled"};
  return names[static_cast<std::size_t>(outcome)];
}

}  // namespace tessera::exports
