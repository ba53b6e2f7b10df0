// Running another program, with a time-out.
#pragma once

#include <string>
#include <vector>

namespace bench {

struct Outcome {
  std::string output{};   ///< Its standard output. Its standard error is ours.
  std::string failure{};  ///< Empty if it succeeded.
};

/// `command[0]` is the path of the program.
Outcome run_child(std::vector<std::string> command, unsigned timeout_seconds);

}  // namespace bench
