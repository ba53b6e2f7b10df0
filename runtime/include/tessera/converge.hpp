// A loop that runs until a value says that it has converged, and keeps the workers busy meanwhile.
#pragma once

#include <cstddef>
#include <limits>
#include <tessera/runtime.hpp>
#include <vector>

namespace tessera {

struct RepeatOptions {
  std::size_t most = std::numeric_limits<std::size_t>::max();  ///< The loop gives up after so many.
  /// How many steps are submitted beyond the one that is being tested. With 0 the loop stops at the
  /// very step that converges, and the workers drain at each test.
  std::size_t ahead = 2;
};

template <class T>
struct Convergence {
  bool converged = false;
  std::size_t steps = 0;   ///< How many were submitted. The data is that of the last.
  std::size_t tested = 0;  ///< How many were tested. If it converged, it did so at the last.
  T value{};               ///< After the last step that was tested.
};

/// Calls `step(number)`, which submits one step's tasks, until `done(value)` holds after one. The
/// test of a step is made while the next `ahead` steps run, so those are run too: how many never
/// depends on timing. Returns without waiting for them.
template <class T, class Done, class Step>
Convergence<T> repeat_until(Runtime& rt, const Value<T>& value, Done done, Step step,
                            RepeatOptions options = {}) {
  Convergence<T> result;
  std::vector<Value<T>> copies;  // The value after each of the steps that are under way.
  const std::size_t ring = options.ahead < options.most ? options.ahead + 1 : options.most;
  while (!result.converged && result.tested < options.most) {
    while (result.steps < options.most && result.steps - result.tested < ring) {
      step(result.steps);
      if (copies.size() < ring) copies.push_back(rt.value<T>());
      rt.submit(
          "keep for the test", [](const T& from, T& to) { to = from; }, read(value),
          overwrite(copies[result.steps++ % ring]), priority(std::numeric_limits<int>::max()));
    }
    result.value = rt.get(copies[result.tested++ % ring]);
    result.converged = done(result.value);
  }
  return result;
}

}  // namespace tessera
