// Makes and checks platforms. Those of recorded runs are in recorded.cpp.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <tessera/simulation.hpp>

namespace tessera {
namespace {

constexpr int most_workers = 16384;
constexpr int most_streams = 64;

void check_worker_count(std::ptrdiff_t count) {
  if (count < 1 || count > most_workers)
    throw Error(fmt::format("a platform has 1 to {} workers, not {}", most_workers, count));
}

}  // namespace

Platform Platform::equal_workers(int count) {
  check_worker_count(count);
  Platform platform{.name = fmt::format("{} equal worker{}", count, count == 1 ? "" : "s"),
                    .equal = true};
  platform.memories.push_back({"host"});
  for (int index = 0; index < count; ++index)
    platform.workers.push_back({.index = index, .name = fmt::format("cpu{}", index)});
  return platform;
}

void Platform::validate() const {
  check_worker_count(std::ssize(workers));
  const auto require = [&](bool holds, const std::string& owner, std::string_view rule) {
    if (!holds) throw Error(fmt::format("platform '{}': {} {}", name, owner, rule));
  };
  const auto is_memory = [&](int index) { return index >= 0 && index < std::ssize(memories); };
  const auto is_time = [](double time) { return time >= 0 && std::isfinite(time); };
  const int cores =
      static_cast<int>(std::ranges::count(workers, CpuBackend::kind, &WorkerInfo::kind));
  for (int index = 0; const WorkerInfo& worker : workers) {
    const std::string owner = fmt::format("worker '{}'", worker.name);
    require(worker.index == index, owner, "does not have its place as its index");
    require((worker.kind == cpu) == (index++ < cores), owner, "is out of order: cores come first");
    require(worker.kind.index >= 0 && worker.kind.index < Kind::index_limit, owner, "has no kind");
    require(worker.core_type >= 0 &&
                worker.core_type < (worker.kind == cpu ? std::ssize(core_types) : 1),
            owner, "has no such type of core");
    require(worker.rank >= 0 && worker.rank < most_workers, owner, "has an impossible rank");
    require(is_memory(worker.memory), owner, "has no memory");
    require(worker.speed > 0 && is_time(worker.speed), owner, "needs a speed above 0");
    require(worker.streams >= 1 && worker.streams <= most_streams, owner, "needs 1 to 64 streams");
    require(is_time(worker.idle_watts) &&
                (worker.busy_watts == 0 || is_time(worker.busy_watts - worker.idle_watts)),
            owner, "needs idle_watts of 0 or more, and busy_watts that are no fewer");
  }
  for (const Link& link : links) {
    require(is_memory(link.from) && is_memory(link.to), "a link", "lacks a memory at one end");
    require(link.bytes_per_second > 0 && is_time(link.latency), "a link",
            "needs a speed above 0, and a latency that is not negative");
  }
  require(!network || (network->bytes_per_second > 0 && is_time(network->latency)), "its network",
          "needs a speed above 0, and a latency that is not negative");
  require(types.empty() || types.size() == workers.size(), "each worker", "needs a type, or none");
  for (const KernelTime& time : times) {
    require(is_time(time.seconds) && is_time(time.bytes) && time.share > 0 && time.share <= 1,
            fmt::format("kernel '{}'", time.kernel),
            "needs a time and a size that are not negative, and a share above 0 and up to 1");
  }
  for (const double figure : {noise, numa_seconds_per_byte, overheads.task, overheads.wake,
                              overheads.launch, overheads.notice, overheads.pin}) {
    require(is_time(figure), "noise and overheads", "cannot be negative");
  }
}

Kind Platform::lasting_kind(int index, std::string_view name) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> names;
  const std::lock_guard lock(mutex);
  return {index, names.emplace(name).first->c_str()};
}

int Platform::ranks() const {
  return workers.empty() ? 1 : std::ranges::max_element(workers, {}, &WorkerInfo::rank)->rank + 1;
}

Machine Platform::machine() const {
  Machine machine{.memories = memories, .links = links};
  for (const WorkerInfo& worker : workers) machine.workers.emplace_back(worker);
  return machine;
}

}  // namespace tessera
