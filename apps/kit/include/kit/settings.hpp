// An app's options, declared as data, and the values that they have in one run.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tessera::kit {

/// `N`, `WxH` or `WxHxD`. A single number stands for every dimension that the option has.
struct Size {
  std::int64_t width = 1;
  std::int64_t height = 1;
  std::int64_t depth = 1;
};

/// The values that an option of type `real` takes.
struct Range {
  static constexpr double unbounded = std::numeric_limits<double>::max();

  static constexpr Range from(double least, double most = unbounded) { return {least, most, true}; }
  static constexpr Range above(double least, double most = unbounded) {
    return {least, most, false};
  }

  [[nodiscard]] bool holds(double value) const;
  /// As in "a number from 0 to 1".
  [[nodiscard]] std::string text() const;
  /// For a bound or a default that depends on the problem: throws as `Settings::set` does.
  void require(std::string_view option, double value) const;

  double least = -unbounded;
  double most = unbounded;
  bool with_least = true;
};

/// One `--name` of `tessera run APP`. The kit parses it, checks its range and writes its help.
struct Option {
  enum class Type { flag, integer, real, size, text };

  std::string name{};  ///< Without the dashes.
  Type type = Type::integer;
  std::string help{};
  std::string preset{};    ///< The default, as a user would type it. If empty, there is none.
  std::int64_t least = 1;  ///< For an integer, and for each side of a size.
  std::int64_t most = std::numeric_limits<std::int32_t>::max();
  Range range{};                       ///< For a real.
  int dimensions = 2;                  ///< For a size.
  std::vector<std::string> choices{};  ///< For text: the only words allowed, unless empty.
  bool without_input = false;   ///< It describes a generated problem, so `--input` excludes it.
  bool input_needs_it = false;  ///< The files do not say it, so no default serves with `--input`.
  char letter = 0;              ///< A short name, if any.
};

/// The checked values of an app's options. Asking for a value that is not there is the app's bug.
class Settings {
 public:
  /// Starts from the options' defaults.
  explicit Settings(std::vector<Option> options);

  /// Throws an `OptionError` that says what the option takes, if `text` is not that.
  void set(std::string_view name, std::string_view text);

  /// Whether the option was given or has a default. For a flag, whether it is on.
  [[nodiscard]] bool has(std::string_view name) const;
  /// Whether the user gave it.
  [[nodiscard]] bool given(std::string_view name) const { return given_.contains(name); }
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  /// For an option that has no preset.
  [[nodiscard]] std::int64_t integer_or(std::string_view name, std::int64_t otherwise) const {
    return has(name) ? integer(name) : otherwise;
  }
  [[nodiscard]] double real(std::string_view name) const;
  [[nodiscard]] Size size(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const;
  /// The value as a user would type it: "on" for a flag. Empty if there is none.
  [[nodiscard]] std::string shown(std::string_view name) const;

  /// Refuses a state of this size if it cannot fit, counting the copy that `--check` keeps. Call it
  /// before allocating.
  void require_memory(double bytes, std::string_view what) const;

  std::vector<std::string> inputs;  ///< The files of `--input`.
  bool check = false;
  std::optional<int> cpus;  ///< From `--cpus`, for an app that reads or writes on several cores.
  /// This process among those that will run the variant. Each may make only its part of a problem.
  int rank = 0;
  int ranks = 1;
  /// Whether more than `figures` will look at the result: a file, a picture, a check, a checkpoint.
  bool needs_result = true;

 private:
  using Value = std::variant<std::monostate, std::int64_t, double, Size, std::string>;
  [[nodiscard]] const Value& value(std::string_view name) const;

  std::vector<Option> options_;
  std::map<std::string, Value, std::less<>> values_;
  std::set<std::string, std::less<>> given_;
};

}  // namespace tessera::kit
