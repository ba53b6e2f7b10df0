// Runs programs, the tessera command above all, as a user would. No shell is involved.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/test_data.hpp"

namespace tessera::testing {

struct Outcome {
  int status = 0;  ///< As a shell gives it: 128 plus the signal, if one ended the program.
  std::string out;
  std::string err;

  /// Values in the JSON object that is all of `out`, by pointer: `number("/result/population")`.
  /// Where there is none, they throw with everything that the program printed.
  [[nodiscard]] double number(std::string_view pointer) const;
  /// A string as it is, and any other value as JSON.
  [[nodiscard]] std::string text(std::string_view pointer) const;
};

/// A program that is running. It is killed if nobody waits for it.
class Process {
 public:
  /// The program is looked for in PATH. To set variables, start with `env`.
  explicit Process(std::vector<std::string> words);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] int id() const { return id_; }
  Outcome wait();

 private:
  TemporaryFolder streams_;
  int id_ = 0;
};

/// The path of the command. A test that uses it is added with `tessera_add_app_test`.
std::string tessera_command();

/// `run_tessera({"run", "life", "--json"})`.
Outcome run_tessera(std::vector<std::string> arguments);

}  // namespace tessera::testing
