// How much memory the process can have, and refusing what needs more.
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera {
namespace {

/// The least number in `file` of a control group and of those above it. "max" is no limit.
std::size_t least_up_from(const std::filesystem::path& mount, std::filesystem::path group,
                          const char* file) {
  std::size_t least = SIZE_MAX;
  for (group = group.relative_path();; group = group.parent_path()) {
    if (std::size_t bytes = 0; std::ifstream(mount / group / file) >> bytes) {
      least = std::min(least, bytes);
    }
    if (group.empty()) return least;
  }
}

std::size_t control_group_limit() {
  constexpr std::string_view version_2 = "0::";
  constexpr std::string_view version_1 = ":memory:";
  std::size_t least = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with(version_2)) {
      least = std::min(
          least, least_up_from("/sys/fs/cgroup", line.substr(version_2.size()), "memory.max"));
    } else if (const auto at = line.find(version_1); at != std::string::npos) {
      least =
          std::min(least, least_up_from("/sys/fs/cgroup/memory", line.substr(at + version_1.size()),
                                        "memory.limit_in_bytes"));
    }
  }
  return least;
}

}  // namespace

std::size_t memory_limit() {
  // Read once, since every new piece of data is checked against it.
  static const std::size_t limit = [] {
    const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    std::size_t least = std::min(physical, control_group_limit());
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
      if (rlimit set{}; getrlimit(resource, &set) == 0) {
        least = std::min<std::size_t>(least, set.rlim_cur);
      }
    }
    return least;
  }();
  return limit;
}

void require_memory(double bytes, std::string_view what) {
  const auto limit = static_cast<double>(memory_limit());
  if (bytes <= limit) return;
  throw Error(fmt::format("{} needs {} of memory, but this process can have {}", what,
                          format_bytes(bytes), format_bytes(limit)));
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, units.at(unit));
}

}  // namespace tessera
