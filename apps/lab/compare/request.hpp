// What a user asks `compare` for, with every default filled in.
#pragma once

#include <lab/command.hpp>
#include <string>
#include <vector>

namespace tessera::lab::compare {

using Words = std::vector<std::string>;

/// Stands for another number in each repeat, in a policy's parameters or a program's arguments.
inline constexpr std::string_view seed_mark = "{seed}";

struct Request {
  struct Sweep {
    std::string name;
    Words values;
  };

  /// Throws an `OptionError` for wrong usage.
  static Request of(const Call& call);
  /// From what `json` gave.
  static Request of(const Json& saved);
  [[nodiscard]] Json json() const;

  Words subjects{};
  Words program{};
  Words policies{};
  Words variants{};
  Words cpus{};
  Words devices{};
  Words workers{};
  Words platforms{};
  std::vector<Sweep> sweeps{};
  std::string costs{};  ///< "frozen", "cold" or a file.
  int repeats = 0;
  int traced = 0;
  std::int64_t seed = 0;
  double confidence = 0;  ///< As a fraction.
  double timeout = 0;
  bool baseline = true;
};

/// The pieces between separators. The name of a file that exists stays whole.
Words split(const std::string& text, char separator);
bool is_file(const std::string& path);

}  // namespace tessera::lab::compare
