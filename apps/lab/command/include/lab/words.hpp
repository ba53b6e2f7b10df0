// Users' words in the commands that are printed for them to run.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace tessera::lab {

/// In quotes, if a shell would make anything else of it.
inline std::string for_a_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=:,./").find(letter) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

/// A letter, and then letters, digits, '-' and '_'. Such a name is safe in any file or command.
inline bool is_plain_name(const std::string& name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  return std::ranges::all_of(name, is_allowed) && std::isalpha(name[0]) != 0;
}

}  // namespace tessera::lab
