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

}  // namespace tessera::lab
