// Classes of characters, whatever the locale.
#pragma once

#include <string_view>

namespace tessera::io {

inline bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }
/// White space within a line.
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
/// White space of any kind.
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Without blanks at either end.
inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace tessera::io
