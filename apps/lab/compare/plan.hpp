// The request, multiplied out: every combination that is to be measured.
#pragma once

#include <functional>
#include <optional>

#include "request.hpp"

namespace tessera::lab::compare {

struct Setting {
  std::string name;
  std::string value;
  bool swept = false;  ///< The study has other values too, so labels must say which this is.
  friend bool operator==(const Setting&, const Setting&) = default;
};
using Settings = std::vector<Setting>;

/// One problem on one machine. Its contenders are compared with each other.
struct Case {
  enum class Source { app, program, graph };

  Source source = Source::graph;
  std::string subject{};  ///< As the user typed it.
  Settings problem{};
  bool simulated = false;
  std::string cpus{};  ///< This and the next are for a real machine, or the one that was recorded.
  std::string devices{};
  std::string workers{};   ///< Equal simulated ones.
  std::string platform{};  ///< With neither, the graph brings its own machine.
  bool in_seconds = true;  ///< Or else in the graph's own unit.
  bool reference = false;  ///< The run on one core that was added for speed-ups.

  /// "cholesky, size 4000"
  [[nodiscard]] std::string problem_name() const;
  /// Without its number of workers: "real", "real with cuda", "simulated laptop".
  [[nodiscard]] std::string machine_name() const;
};

/// One contender in one case.
struct Cell {
  std::size_t case_index = 0;
  Settings method{};     ///< Its variant and tile, which do not change the problem.
  std::string policy{};  ///< Empty for a variant that has no tasks.
  int runs = 1;
  int traced_runs = 0;
  bool exact = false;                      ///< Another run would give the same time.
  bool records = false;                    ///< Its first trace is kept, to be simulated.
  std::optional<std::size_t> recording{};  ///< The cell whose trace this one simulates.

  /// "heft", "tiled, tile 256, ws"
  [[nodiscard]] std::string name() const;
};

/// A file, or a shipped platform, that the study depends on.
struct Input {
  std::string role;  ///< "graph", "policy", "platform", "input", "costs" or "program".
  std::string name;
  friend bool operator==(const Input&, const Input&) = default;
};
/// Where an input is to be read from.
using Locate = std::function<std::string(const Input&)>;

struct Plan {
  /// Refuses what it can before anything runs: it loads each graph and platform.
  Plan(const Request& request, const Locate& locate);

  [[nodiscard]] const Case& case_of(const Cell& cell) const { return cases[cell.case_index]; }
  [[nodiscard]] bool has_real_runs() const;

  std::vector<Case> cases;
  std::vector<Cell> cells;  ///< Case by case.
  std::vector<Input> inputs;
};

/// The graph of a simulated case, as `load_graph` takes it.
std::string graph_text(const Case& one, const Settings& method, std::int64_t seed,
                       const Locate& locate);
/// The options of an app's run that the settings stand for.
Words app_options(const Case& one, const Settings& method, const Locate& locate);

/// The platform that stands for the machine of the recorded run.
inline constexpr std::string_view recorded_platform = "recorded";

}  // namespace tessera::lab::compare
