#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <io/json.hpp>
#include <lab/graphs.hpp>
#include <lab/platforms.hpp>
#include <map>
#include <set>
#include <tessera/costs.hpp>
#include <tessera/detail/library.hpp>
#include <tessera/trace.hpp>

#include "read_platform.hpp"

namespace tessera::lab {
namespace {

namespace fs = std::filesystem;
using io::Json;

fs::path shipped_folder() {
  return fs::path(detail::library_path()).parent_path() / "tessera" / "platforms";
}

/// The times of one model of worker replace the platform's for the same kernels, or only fill gaps.
void take_times(Platform& platform, const Costs& costs, const WorkerInfo& worker,
                std::string_view hardware, bool replace) {
  const std::string type = platform.type_of(worker.index);
  std::set<std::string> present;
  for (const Platform::KernelTime& time : platform.times)
    if (time.type == type) present.insert(time.kernel);
  for (const KernelTime& time : costs.times) {
    if (time.kind != worker.type().name || time.hardware != hardware) continue;
    if (!replace && present.contains(time.kernel)) continue;
    if (replace && present.erase(time.kernel) != 0) {
      std::erase_if(platform.times, [&](const Platform::KernelTime& old) {
        return old.type == type && old.kernel == time.kernel;
      });
    }
    platform.times.push_back({.kernel = time.kernel,
                              .type = type,
                              .bytes = static_cast<double>(time.bytes),
                              .seconds = time.seconds,
                              .measured = true});
  }
}

/// The first worker of each type.
std::vector<WorkerInfo> one_of_each(const Platform& platform) {
  std::set<std::string> seen;
  std::vector<WorkerInfo> workers;
  for (const WorkerInfo& worker : platform.workers)
    if (seen.insert(platform.type_of(worker.index)).second) workers.push_back(worker);
  return workers;
}

/// The mean times of a recorded run, as if they were cost models.
Costs costs_of(const Trace& trace) {
  Costs costs;
  for (const Platform::KernelTime& time : Platform::of(trace).times) {
    costs.times.push_back({.kernel = time.kernel,
                           .kind = time.type,
                           .bytes = static_cast<std::size_t>(time.bytes),
                           .seconds = time.seconds});
  }
  return costs;
}

Platform with_local_times(Platform platform) {
  Costs costs;
  try {
    costs = read_costs(costs_file());
  } catch (const Error&) {
    // With no file, or a damaged one, a time that is needed is reported as missing.
  }
  for (const WorkerInfo& worker : one_of_each(platform))
    take_times(platform, costs, worker, worker.description, false);
  return platform;
}

/// A list with an element on each line.
std::string lines(const std::vector<Json>& elements) {
  std::string text;
  for (const Json& element : elements)
    text += (text.empty() ? "\n    " : ",\n    ") + element.dump(false);
  return "[" + text + (text.empty() ? "]" : "\n  ]");
}

std::vector<Json> workers_json(const Platform& platform) {
  std::vector<Json> groups;
  std::string previous;
  int count = 0;
  for (const WorkerInfo& worker : platform.workers) {
    Json group = Json::object({{"kind", worker.kind.name},
                               {"count", 1},
                               {"memory", platform.memories[worker.memory].name}});
    const auto add = [&](std::string_view key, const auto& value, const auto& usual) {
      if (value != usual) group.set(key, value);
    };
    add("type", platform.type_of(worker.index), worker.kind.name);
    add("description", worker.description, "");
    add("speed", worker.speed, 1.0);
    add("streams", worker.streams, 1);
    add("core", worker.core, -1);
    add("cache", worker.cache, -1);
    add("numa_node", worker.numa_node, -1);
    add("rank", worker.rank, 0);
    add("idle_watts", worker.idle_watts, 0.0);
    add("busy_watts", worker.busy_watts, 0.0);
    if (std::string text = group.dump(false); text != previous) {
      previous = std::move(text);
      groups.push_back(std::move(group));
      count = 0;
    }
    groups.back().set("count", ++count);
  }
  return groups;
}

std::vector<Json> links_json(const Platform& platform) {
  std::vector<Json> links;
  for (const Link& link : platform.links) {
    Json entry = Json::object({{"from", platform.memories[link.from].name},
                               {"to", platform.memories[link.to].name},
                               {"bytes_per_second", link.bytes_per_second},
                               {"latency", link.latency}});
    if (links.size() < platform.buses.size() && !platform.buses[links.size()].empty())
      entry.set("buses", platform.buses[links.size()]);
    links.push_back(std::move(entry));
  }
  return links;
}

std::vector<Json> times_json(const Platform& platform) {
  std::map<std::tuple<std::string, std::string, bool>, Json::Array> sizes;
  std::set<std::string> types;
  for (const WorkerInfo& worker : platform.workers) types.insert(platform.type_of(worker.index));
  for (const Platform::KernelTime& time : platform.times) {
    if (!types.contains(time.type)) continue;
    Json::Array point{static_cast<std::int64_t>(time.bytes), time.seconds};
    if (time.share != 1) point.emplace_back(time.share);
    sizes[{time.kernel, time.type, time.measured}].emplace_back(std::move(point));
  }
  std::vector<Json> times;
  times.reserve(sizes.size());
  for (const auto& [key, points] : sizes) {
    times.push_back(Json::object({{"kernel", std::get<0>(key)},
                                  {"type", std::get<1>(key)},
                                  {"source", std::get<2>(key) ? "measured" : "modelled"},
                                  {"sizes", points}}));
  }
  return times;
}

}  // namespace

std::vector<std::string> shipped_platforms() {
  std::set<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(shipped_folder(), error))
    if (entry.path().extension() == ".json") names.insert(entry.path().stem());
  return {names.begin(), names.end()};
}

Platform load_platform(const std::string& name_or_file, int ranks) {
  // As with generators, a file that happens to have such a name is reached with ./ before it.
  const std::vector<std::string> shipped = shipped_platforms();
  if (std::ranges::count(shipped, name_or_file) != 0)
    return read_platform(shipped_folder() / (name_or_file + ".json"), ranks);
  std::error_code error;
  if (name_or_file.find_first_of("./") == std::string::npos && !fs::exists(name_or_file, error)) {
    throw OptionError(fmt::format("there is no file or platform '{}'; the shipped platforms are {}",
                                  name_or_file, fmt::join(shipped, ", ")));
  }
  if (is_trace(name_or_file)) return with_local_times(Platform::of(Trace(name_or_file)));
  return read_platform(name_or_file, ranks);
}

Platform platform_of(const Machine& machine) {
  Platform platform = Platform::of(machine);
  platform.name = "this machine";
  return with_local_times(std::move(platform));
}

void import_times(Platform& platform, const std::string& file) {
  const Costs costs = is_trace(file) ? costs_of(Trace(file)) : read_costs(file);
  bool any = false;
  for (const WorkerInfo& worker : one_of_each(platform)) {
    // A file may have several models of one kind of worker. The one that was used last counts.
    const KernelTime* latest = nullptr;
    for (const KernelTime& time : costs.times) {
      if (time.kind != worker.type().name) continue;
      if (latest == nullptr || time.measured_at > latest->measured_at) latest = &time;
    }
    if (latest != nullptr) take_times(platform, costs, worker, latest->hardware, true);
    any |= latest != nullptr;
  }
  if (!any) {
    throw Error(fmt::format("'{}' has no time for any kind of worker that platform '{}' has", file,
                            platform.name));
  }
}

std::string platform_json(const Platform& platform, int ranks) {
  std::vector<Json> memories;
  memories.reserve(platform.memories.size());
  for (const Memory& memory : platform.memories)
    memories.push_back(Json::object({{"name", memory.name}, {"bytes", memory.bytes}}));
  const auto& [task, wake, launch, notice, pin] = platform.overheads;

  std::string text = fmt::format("{{\n  \"version\": {}", platform_version);
  const auto add = [&](std::string_view key, const std::string& value) {
    text += fmt::format(",\n  \"{}\": {}", key, value);
  };
  add("name", Json(platform.name).dump(false));
  if (!platform.description.empty()) add("description", Json(platform.description).dump(false));
  if (ranks > 1) add("ranks", std::to_string(ranks));
  if (const auto& network = platform.network) {
    add("network", Json::object({{"bytes_per_second", network->bytes_per_second},
                                 {"latency", network->latency}})
                       .dump(false));
  }
  add("memories", lines(memories));
  add("workers", lines(workers_json(platform)));
  add("links", lines(links_json(platform)));
  if (platform.numa_seconds_per_byte > 0)
    add("numa_bytes_per_second", Json(1 / platform.numa_seconds_per_byte).dump(false));
  add("noise", Json(platform.noise).dump(false));
  add("overheads",
      Json::object(
          {{"task", task}, {"wake", wake}, {"launch", launch}, {"notice", notice}, {"pin", pin}})
          .dump(false));
  add("times", lines(times_json(platform)));
  return text + "\n}\n";
}

}  // namespace tessera::lab
