#include "settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <mutex>
#include <tessera/detail/environment.hpp>
#include <tessera/system.hpp>

#include "device_choice.hpp"
#include "registry.hpp"

namespace tessera::detail {
namespace {

constexpr int most_cpus = 4096;

/// Adds a link for each pair of devices that can copy directly.
void connect(std::span<const std::unique_ptr<Device>> devices, std::vector<Link>& links) {
  for (int to = 0; to < std::ssize(devices); ++to) {
    for (int from = 0; from < std::ssize(devices); ++from) {
      const double speed = from == to ? 0 : devices[to]->connect(*devices[from]);
      if (speed > 0) links.push_back({from + 1, to + 1, speed, devices[to]->info().link_latency});
    }
  }
}

/// One variable serves every runtime of a process, so those after the first add a number to it.
std::string numbered(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, int> uses;
  std::error_code ignored;
  if (path.empty() || std::filesystem::is_other(path, ignored)) return path;
  const std::lock_guard lock(mutex);
  const int number = ++uses[path];
  return number == 1 ? path : fmt::format("{}.{}", path, number);
}

}  // namespace

Options with_environment(Options options) {
  const auto fill = [](std::string& option, const char* name, const char* fallback) {
    if (option.empty()) option = variable(name);
    if (option.empty()) option = fallback;
  };
  fill(options.scheduler, "TESSERA_SCHEDULER", "auto");
  fill(options.devices, "TESSERA_DEVICES", "auto");
  if (options.trace.empty()) options.trace = numbered(variable("TESSERA_TRACE"));
  if (const std::string text = variable("TESSERA_CPUS"); !options.cpus && !text.empty()) {
    int count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error != std::errc{} || end != text.data() + text.size()) {
      throw OptionError(
          fmt::format("TESSERA_CPUS is '{}', but has to be a number of workers", text));
    }
    options.cpus = count;
  }
  if (options.cpus && (*options.cpus < 0 || *options.cpus > most_cpus)) {
    throw OptionError(
        fmt::format("cpus is {}, but has to be from 0 to {}", *options.cpus, most_cpus));
  }
  if (options.dry_run) {
    if (options.trace.empty())
      throw OptionError("a dry run only writes a trace, so it needs the option trace");
    // Its tasks take no time anywhere, and must not teach a cost model so.
    options.scheduler = "ws";
    options.devices = "none";
    options.cost_models = "none";
    if (options.cpus == 0) options.cpus.reset();
  }
  if (options.window == 0 || options.window > (std::size_t{1} << 30U)) {
    throw OptionError(fmt::format("window is {}, but has to be from 1 to 2^30", options.window));
  }
  return options;
}

Hardware::Hardware(const Options& options) : processors(bundled_processors()) {
  find_devices(options.devices, *this);

  machine.memories.push_back({"host", memory_limit()});
  if (options.cpus != 0) {
    for (WorkerInfo& info : processors->place(options.cpus)) {
      info.name = fmt::format("cpu{}", workers.size());
      workers.push_back(std::move(info));
    }
  }
  for (const std::unique_ptr<Device>& device : devices) {
    const DeviceInfo info = device->info();
    const int memory = static_cast<int>(machine.memories.size());
    const std::string& name = device_names[memory - 1];
    machine.memories.push_back({name, info.memory_bytes});
    machine.links.push_back({0, memory, info.link_bytes_per_second, info.link_latency});
    machine.links.push_back({memory, 0, info.link_bytes_per_second, info.link_latency});
    workers.push_back({.name = name,
                       .kind = info.kind,
                       .description = info.description,
                       .memory = memory,
                       .streams = info.task_streams,
                       .speed = info.speed});
  }
  connect(devices, machine.links);
  if (workers.empty()) {
    throw OptionError(
        "there is no worker: cpus is 0 and no device is in use. Ask for a CPU worker");
  }
  for (WorkerInfo& info : workers) {
    info.index = static_cast<int>(machine.workers.size());
    machine.workers.emplace_back(info);
  }
}

}  // namespace tessera::detail
