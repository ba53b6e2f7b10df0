// Graphviz's parser takes quadratic time or memory on some texts, and crashes when memory runs out.
// So a text is measured before the parser sees it. Faults of syntax are left to the parser.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tessera/system.hpp>
#include <unordered_set>

#include "reading.hpp"

namespace tessera::lab {
namespace {

constexpr int deepest_braces = 100;               // Each level lists all the nodes within it.
constexpr std::size_t most_attributes = 200;      // Each node has a place for every one.
constexpr std::size_t longest_token = 1U << 20U;  // The parser rescans it with each piece read.

// What the library allocates, in bytes, as measured on version 2.42.
constexpr double bytes_a_node = 400;
constexpr double bytes_an_edge = 260;
constexpr double bytes_a_group = 1000;
constexpr double bytes_a_member = 80;  // For each group around a node.
constexpr double bytes_an_attribute = 8;

bool is_of_a_word(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
}

bool starts_with_comment(std::string_view text) {
  return text.starts_with('#') || text.starts_with("//") || text.starts_with("/*");
}

/// Of the word, string, comment, arrow or other character that `text` starts with.
std::size_t token_length(std::string_view text) {
  std::size_t end = 1;
  if (text.starts_with("->")) {
    end = 2;
  } else if (text.starts_with("/*")) {
    end = std::min(text.find("*/", 2), text.size()) + 2;
  } else if (starts_with_comment(text)) {
    end = text.find('\n');
  } else if (text[0] == '"') {
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (text[0] == '<') {
    for (std::size_t open = 1; end < text.size() && open > 0; ++end) {
      if (text[end] == '<') ++open;
      if (text[end] == '>') --open;
    }
  } else if (is_of_a_word(text[0])) {
    while (end < text.size() && is_of_a_word(text[end])) ++end;
  }
  return std::min(end, text.size());
}

}  // namespace

void require_dot_within_limits(const io::TextFile& file) {
  std::unordered_set<std::string_view> nodes;  // With the keywords and attributes, which are few.
  std::unordered_set<std::string_view> attributes;
  double bytes = 0;
  int depth = 0;
  std::string_view before;
  for (std::string_view rest = file.text(); !rest.empty();) {
    const std::string_view token = rest.substr(0, token_length(rest));
    rest.remove_prefix(token.size());
    if (token.size() > longest_token)
      file.fail(token.begin(), "a name, string or comment is longer than 1 MiB");
    if (static_cast<unsigned char>(token[0]) <= ' ' || starts_with_comment(token)) continue;
    if (token == "{") {
      bytes += bytes_a_group;
      if (++depth > deepest_braces)
        file.fail(token.begin(), fmt::format("braces nest over {} deep", deepest_braces));
    } else if (token == "}") {
      --depth;
    } else if (token == "->") {
      bytes += bytes_an_edge;
    } else if (token == "=") {
      attributes.insert(before);
      if (attributes.size() > most_attributes) {
        file.fail(token.begin(),
                  fmt::format("attributes have over {} different names", most_attributes));
      }
    } else if (before != "=" && (is_of_a_word(token[0]) || token[0] == '"' || token[0] == '<')) {
      nodes.insert(token);
      bytes += bytes_a_member * std::max(depth - 1, 0);
    }
    before = token;
  }
  const double places = bytes_an_attribute * static_cast<double>(attributes.size());
  require_memory(bytes + static_cast<double>(nodes.size()) * (bytes_a_node + places),
                 "the graph in " + file.name());
}

}  // namespace tessera::lab
