#include "rows.hpp"

#include <algorithm>
#include <io/characters.hpp>
#include <io/text_file.hpp>

namespace tessera::io {

std::string_view take_row(std::string_view& rest) {
  while (!rest.empty()) {
    const std::string_view line = take_line(rest);
    // 0x1a is the mark that DOS puts at the end of a file.
    if (line.find_first_not_of(" \t,;\"\x1a") != std::string_view::npos && trimmed(line)[0] != '#')
      return line;
  }
  return {};
}

void split_row(std::string_view row, char separator, Fields& fields) {
  fields.clear();
  const bool spaces = separator == ' ';
  const auto ends_field = [&](char c) { return spaces ? is_blank(c) : c == separator; };
  const auto is_padding = [&](char c) { return is_blank(c) && (spaces || c != separator); };
  const char* const end = row.end();
  for (const char* at = row.begin();; ++at) {
    at = std::find_if_not(at, end, is_padding);
    if (spaces && (at == end || *at == '#')) return;
    const char* first = at;
    while (at != end && *at == '"') {  // Two quotes stand for one, and so reopen the field.
      at = std::find(at + 1, end, '"');
      if (at != end) ++at;
    }
    at = std::find_if(at, end, ends_field);
    std::string_view field = trimmed({first, at});
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"') {
      field = trimmed(field.substr(1, field.size() - 2));
    }
    fields.push_back(field);
    if (at == end) return;
  }
}

}  // namespace tessera::io
