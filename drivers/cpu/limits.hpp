// How much of the host this process may use.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tessera::drivers {

/// The processes that a launcher such as `mpirun` started on this host.
struct LocalRanks {
  int count = 1;
  int own = 0;
};

struct Limits {
  std::vector<int> allowed{};     ///< The processors in the affinity mask, in rising order.
  std::optional<double> quota{};  ///< How many processors' worth of time the cgroup gets.
  LocalRanks ranks{};
};

/// The calling thread's affinity mask.
std::vector<int> allowed_processors();
/// Confines the calling thread. Where the system refuses, the thread stays as it was.
void confine_to(std::span<const int> processors) noexcept;

/// The tightest quota of this process's cgroup and those above it, of version 1 or 2. `root` is put
/// before every path.
std::optional<double> cgroup_quota(const std::string& root = "");

LocalRanks local_ranks();

}  // namespace tessera::drivers
