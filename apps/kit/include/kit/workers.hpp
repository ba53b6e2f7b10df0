// Ranks may have different workers, but have to make the same submits. So a variant goes by what
// they all have. Every rank calls these.
#pragma once

#include <optional>
#include <tessera/geometry.hpp>
#include <tessera/hints.hpp>
#include <tessera/machine.hpp>
#include <utility>

namespace tessera {
class Runtime;
}

namespace tessera::kit {

/// How many workers of a kind the rank with the fewest has.
Index fewest_workers(Runtime& runtime, Kind kind);

bool on_every_rank(Runtime& runtime, bool condition);

/// Where the tasks of a variant go that sweeps over all its data again and again.
struct Sweeps {
  /// Every rank has a GPU that may take tasks. One that is too small is left out if there are
  /// cores, which would be done before its copies.
  bool has_gpu = false;
  bool gpu_alone = false;      ///< Each rank's part is one task, which no core must take.
  std::optional<Kind> only{};  ///< For the tasks' `on`, if they need it.
};
/// `tiled` says that the user has chosen the tiles. A rank's part has so many bytes.
Sweeps place_sweeps(Runtime& runtime, bool tiled, double bytes);

/// Submits a task for workers of that kind, or if there is none, for any.
template <class... Arguments>
void submit_on(std::optional<Kind> only, auto& runtime, Arguments&&... arguments) {
  if (only) return runtime.submit(std::forward<Arguments>(arguments)..., on(*only));
  runtime.submit(std::forward<Arguments>(arguments)...);
}

}  // namespace tessera::kit
