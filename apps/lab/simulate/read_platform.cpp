#include "read_platform.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <io/json.hpp>
#include <lab/platforms.hpp>
#include <lab/words.hpp>
#include <map>
#include <set>

namespace tessera::lab {
namespace {

using io::Json;

constexpr int most_memories = 2048;
// Past this, only the messages of a graph of ranks go between hosts.
constexpr int most_linked_ranks = 512;
constexpr std::size_t most_links = 1 << 20;
constexpr double largest_number = 1e18;

double amount(const Json& value, std::string_view what) {
  const double number = value.number();
  if (!(number >= 0 && number <= largest_number))
    value.fail(fmt::format("{} has to be from 0 to {:g}, not {}", what, largest_number, number));
  return number;
}

double amount_or(const Json& object, std::string_view key, double usual) {
  const Json* value = object.find(key);
  return value == nullptr ? usual : amount(*value, key);
}

double positive(const Json& value, std::string_view what) {
  if (amount(value, what) == 0) value.fail(fmt::format("{} has to be above 0", what));
  return value.number();
}

int integer_or(const Json& object, std::string_view key, int usual, int least, int most) {
  const Json* value = object.find(key);
  if (value == nullptr) return usual;
  if (value->integer() < least || value->integer() > most)
    value->fail(fmt::format("{} has to be from {} to {}", key, least, most));
  return static_cast<int>(value->integer());
}

std::string text_or(const Json& object, std::string_view key, const std::string& usual) {
  const Json* value = object.find(key);
  return value == nullptr ? usual : value->text();
}

std::span<const Json> list_in(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  if (value == nullptr) return {};
  return value->is_array() ? std::span(value->elements()) : std::span(value, 1);
}

/// The file describes one node, which is read once for each rank.
class Reader {
 public:
  explicit Reader(const Json& root) : root_(root) {}

  Platform read(const std::string& usual_name, int wanted_ranks) && {
    if (root_.find("version") == nullptr || root_.find("workers") == nullptr)
      root_.fail(R"(this is no platform file: it needs "version" and "workers")");
    if (const Json& version = root_.at("version"); version.integer() != platform_version) {
      version.fail(fmt::format("the platform has version {}, and this Tessera reads version {}",
                               version.integer(), platform_version));
    }
    root_.allow_only({"version", "name", "description", "ranks", "network", "memories", "workers",
                      "links", "numa_bytes_per_second", "noise", "overheads", "times"});
    platform_.name = text_or(root_, "name", usual_name);
    platform_.description = text_or(root_, "description", "");
    platform_.noise = amount_or(root_, "noise", 0);
    if (const Json* numa = root_.find("numa_bytes_per_second"))
      platform_.numa_seconds_per_byte = 1 / positive(*numa, "numa_bytes_per_second");
    if (const Json* overheads = root_.find("overheads")) {
      overheads->allow_only({"task", "wake", "launch", "notice", "pin"});
      platform_.overheads = {amount_or(*overheads, "task", 0), amount_or(*overheads, "wake", 0),
                             amount_or(*overheads, "launch", 0), amount_or(*overheads, "notice", 0),
                             amount_or(*overheads, "pin", 0)};
    }
    ranks_ = integer_or(root_, "ranks", 1, 1, most_simulated_ranks);
    const bool spelt_out = std::ranges::any_of(
        list_in(root_, "workers"), [](const Json& group) { return group.find("rank") != nullptr; });
    if (wanted_ranks > 0 && !spelt_out) ranks_ = wanted_ranks;
    if (ranks_ > 1 && root_.find("network") == nullptr)
      root_.fail(
          R"(several ranks need a "network", which `tessera calibrate` measures under mpirun)");
    for (rank_ = 0; rank_ < ranks_; ++rank_) read_node();
    if (const Json* network = root_.find("network"))
      read_network(*network, wanted_ranks == 0 && ranks_ <= most_linked_ranks);
    order_workers();
    for (const Json& entry : list_in(root_, "times")) read_times(entry);
    return std::move(platform_);
  }

 private:
  struct Typed {
    WorkerInfo info;
    std::string type;
  };

  void read_node() {
    memories_.clear();
    hosts_.push_back(static_cast<int>(platform_.memories.size()));
    for (const Json& memory : list_in(root_, "memories")) {
      memory.allow_only({"name", "bytes"});
      const std::string& name = memory.at("name").text();
      if (memories_.contains(name)) memory.fail("two memories have the name " + io::excerpt(name));
      memories_[name] = {add_memory(memory, in_rank(name), amount_or(memory, "bytes", 0))};
    }
    if (memories_.empty()) memories_["host"] = {add_memory(root_, in_rank("host"), 0)};
    for (const Json& group : list_in(root_, "workers")) read_workers(group);
    for (const Json& links : list_in(root_, "links")) read_links(links);
  }

  [[nodiscard]] std::string in_rank(const std::string& name) const {
    return ranks_ == 1 ? name : fmt::format("{}@{}", name, rank_);
  }

  int add_memory(const Json& where, const std::string& name, double bytes) {
    if (platform_.memories.size() == most_memories)
      where.fail(fmt::format("a platform has at most {} memories", most_memories));
    platform_.memories.push_back({name, static_cast<std::size_t>(bytes)});
    return static_cast<int>(platform_.memories.size()) - 1;
  }

  /// One memory, or with the name of a kind, the own memories of all such workers.
  [[nodiscard]] const std::vector<int>& memories_named(const Json& name) const {
    const auto found = memories_.find(name.text());
    if (found == memories_.end()) name.fail("there is no memory " + io::excerpt(name.text()));
    return found->second;
  }

  Kind kind_named(const Json& name) {
    if (core_type_named(name.text()) > 0)
      name.fail(fmt::format(R"(write "kind": "cpu" and "type": "{}")", name.text()));
    auto found = std::ranges::find(kinds_, name.text(), &Kind::name);
    if (found != kinds_.end()) return *found;
    const int index = std::max(kinds_.back().index + 1, Kind::first_free_index);
    if (index == Kind::index_limit) name.fail("there are too many kinds of worker");
    return kinds_.emplace_back(Platform::lasting_kind(index, name.text()));
  }

  void read_workers(const Json& group) {
    group.allow_only({"kind", "count", "type", "description", "speed", "streams", "memory",
                      "memory_bytes", "core", "cache", "numa_node", "rank", "idle_watts",
                      "busy_watts"});
    // The numbers of cores, caches and nodes must differ between ranks.
    const auto place = [&](std::string_view key) {
      const int number = integer_or(group, key, -1, -1, (1 << 20) - 1);
      return number < 0 ? number : number * ranks_ + rank_;
    };
    WorkerInfo info{.kind = kind_named(group.at("kind")),
                    .description = text_or(group, "description", ""),
                    .memory = hosts_.back(),
                    .streams = integer_or(group, "streams", 1, 1, 64),
                    .core = place("core"),
                    .cache = place("cache"),
                    .numa_node = place("numa_node"),
                    .rank = rank_ + integer_or(group, "rank", 0, 0, most_simulated_ranks),
                    .idle_watts = amount_or(group, "idle_watts", 0),
                    .busy_watts = amount_or(group, "busy_watts", 0)};
    if (info.busy_watts > 0 && info.busy_watts < info.idle_watts)
      group.at("busy_watts").fail("busy_watts cannot be fewer than idle_watts");
    const std::string type = text_or(group, "type", info.kind.name);
    types_.insert(type);
    if (info.kind == cpu) info.core_type = std::max(core_type_named(type), 0);
    if (const Json* speed = group.find("speed")) info.speed = positive(*speed, "speed");
    if (const Json* memory = group.find("memory")) info.memory = memories_named(*memory).front();
    for (int left = integer_or(group, "count", 1, 0, most_simulated_workers); left > 0; --left) {
      if (workers_.size() == most_simulated_workers)
        group.fail(fmt::format("a platform has at most {} workers", most_simulated_workers));
      const int number = counts_[info.kind.index]++;
      info.name = fmt::format("{}{}", info.kind.name, number);
      if (const Json* bytes = group.find("memory_bytes")) {
        info.memory = add_memory(group, info.name, amount(*bytes, "memory_bytes"));
        std::vector<int>& of_kind = memories_[info.kind.name];
        memories_[fmt::format("{}{}", info.kind.name, of_kind.size())] = {info.memory};
        of_kind.push_back(info.memory);
      }
      workers_.push_back({info, type});
    }
  }

  void add_link(const Json& given, int from, int to, std::vector<std::string> buses) {
    if (platform_.links.size() == most_links)
      given.fail(fmt::format("a platform has at most {} links", most_links));
    platform_.links.push_back({from, to, positive(given.at("bytes_per_second"), "bytes_per_second"),
                               amount_or(given, "latency", 0)});
    platform_.buses.push_back(std::move(buses));
  }

  void read_links(const Json& links) {
    links.allow_only({"from", "to", "both_ways", "bytes_per_second", "latency", "buses"});
    const auto end = [&](std::string_view key) {
      std::vector<int> all;
      for (const Json& name : list_in(links, key))
        std::ranges::copy(memories_named(name), std::back_inserter(all));
      if (all.empty()) links.fail(fmt::format(R"(a link needs a memory in "{}")", key));
      return all;
    };
    const auto add = [&](int from, int to) {
      std::vector<std::string> buses;
      for (const Json& bus : list_in(links, "buses")) {
        buses.push_back(
            in_rank(replaced(replaced(bus.text(), "{from}", platform_.memories[from].name), "{to}",
                             platform_.memories[to].name)));
      }
      add_link(links, from, to, std::move(buses));
    };
    const Json* both_ways = links.find("both_ways");
    const std::vector<int> targets = end("to");
    for (const int from : end("from")) {
      for (const int to : targets) {
        if (from == to) continue;
        add(from, to);
        if (both_ways != nullptr && both_ways->boolean()) add(to, from);
      }
    }
  }

  /// A switch that never blocks: each rank sends one copy at a time, and receives one.
  void read_network(const Json& network, bool with_links) {
    network.allow_only({"bytes_per_second", "latency"});
    platform_.network = {positive(network.at("bytes_per_second"), "bytes_per_second"),
                         amount_or(network, "latency", 0)};
    for (int from = 0; with_links && from < ranks_; ++from) {
      for (int to = 0; to < ranks_; ++to) {
        if (from == to) continue;
        add_link(network, hosts_[from], hosts_[to],
                 {fmt::format("network out@{}", from), fmt::format("network in@{}", to)});
      }
    }
  }

  void order_workers() {
    if (workers_.empty()) root_.at("workers").fail("a platform needs a worker");
    for (const bool cores : {true, false}) {
      for (Typed& worker : workers_) {
        if ((worker.info.kind == cpu) != cores) continue;
        worker.info.index = static_cast<int>(platform_.workers.size());
        platform_.workers.push_back(worker.info);
        platform_.types.push_back(worker.type);
      }
    }
  }

  void read_times(const Json& entry) {
    entry.allow_only({"kernel", "type", "source", "seconds", "sizes"});
    const std::string source = text_or(entry, "source", "modelled");
    if (source != "measured" && source != "modelled")
      entry.at("source").fail(R"(the source of a time is "measured" or "modelled")");
    Platform::KernelTime time{.kernel = entry.at("kernel").text(),
                              .type = entry.at("type").text(),
                              .measured = source == "measured"};
    // Without its time, a kernel would quietly keep to the other workers.
    if (!types_.contains(time.type)) {
      entry.at("type").fail(fmt::format("no worker has the type {}; the types are {}",
                                        io::excerpt(time.type), fmt::join(types_, ", ")));
    }
    if (const Json* seconds = entry.find("seconds")) {
      time.seconds = amount(*seconds, "seconds");
      platform_.times.push_back(time);
    } else if (list_in(entry, "sizes").empty()) {
      entry.fail(R"(a kernel's time needs "seconds" or "sizes")");
    }
    for (const Json& point : list_in(entry, "sizes")) {
      const Json::Array& numbers = point.elements();
      if (numbers.size() != 2 && numbers.size() != 3)
        point.fail("a size is [bytes, seconds] or [bytes, seconds, share]");
      time.bytes = amount(numbers[0], "bytes");
      time.seconds = amount(numbers[1], "seconds");
      time.share = numbers.size() == 3 ? positive(numbers[2], "a share") : 1;
      if (time.share > 1) point.fail("a share is at most 1");
      platform_.times.push_back(time);
    }
  }

  const Json& root_;
  Platform platform_;
  int ranks_ = 1;
  int rank_ = 0;
  std::vector<Kind> kinds_{cpu, cuda, opencl};
  std::map<int, int> counts_;  // Of workers, by their kind.
  std::vector<Typed> workers_;
  std::set<std::string> types_;                       // Also those of groups whose count is 0.
  std::vector<int> hosts_;                            // The first memory of each rank.
  std::map<std::string, std::vector<int>> memories_;  // Of the present rank.
};

}  // namespace

Platform read_platform(const std::string& path, int ranks) {
  const io::TextFile file(path);
  const Json root = Json::parse(file);
  return Reader(root).read(std::filesystem::path(path).stem(), ranks);
}

}  // namespace tessera::lab
