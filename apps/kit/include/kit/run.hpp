// What a variant gets while it runs.
#pragma once

#include <string_view>
#include <tessera/system.hpp>

namespace tessera {
class Runtime;
}

namespace tessera::kit {

class Run {
 public:
  Run() = default;
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  virtual ~Run() = default;

  /// Made as the command line says. A `plain` variant has none.
  virtual Runtime& runtime() = 0;

  /// Moves the progress bar, and throws `Cancelled` after Ctrl-C. It costs a few nanoseconds and
  /// any thread may call it. Submission runs far ahead of the work, so tasks are the best callers.
  virtual void progress(double done, double total) = 0;
};

/// A function of the module `name`, which is opened now if it is not yet. Declare the function
/// `extern "C"`, and give its type as `decltype(function)`.
template <class Function>
Function* module_function(std::string_view name, const char* symbol) {
  return reinterpret_cast<Function*>(module_symbol(name, symbol));
}

}  // namespace tessera::kit
