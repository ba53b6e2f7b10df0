// tessera calibrate: measures the links between memories, and stores them with the cost models.
// Under mpirun it also measures the network.
#include <fmt/core.h>

#include <filesystem>
#include <kit/runner.hpp>
#include <lab/command.hpp>
#include <lab/platforms.hpp>
#include <tessera/costs.hpp>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

#include "ping_pong.hpp"

namespace tessera::lab {
namespace {

Json describe_network(const PingPong& game, std::string& text) {
  if (!game.node.network) return {};
  const auto [speed, latency] = *game.node.network;
  text += fmt::format(
      "Between {} ranks a message takes {:.1f} µs to start, and {:.3f} ns a byte ({:.2f} GB/s).\n",
      game.ranks, latency * 1e6, 1e9 / speed, speed * 1e-9);
  text += fmt::format("{:>12} {:>12} {:>12}\n", "size", "measured, µs", "fitted, µs");
  Json::Array samples;
  for (const auto [bytes, seconds] : game.samples) {
    text += fmt::format("{:>12} {:12.1f} {:12.1f}\n", format_bytes(bytes), seconds * 1e6,
                        (latency + bytes / speed) * 1e6);
    samples.push_back(
        Json::object({{"bytes", static_cast<std::int64_t>(bytes)}, {"seconds", seconds}}));
  }
  return Json::object({{"ranks", game.ranks},
                       {"latency", latency},
                       {"bytes_per_second", speed},
                       {"samples", std::move(samples)}});
}

/// The platform has the speeds that were measured just now, wherever they are stored.
void write_platform(const std::string& path, PingPong game, const Calibration& found) {
  for (Link& link : game.node.links) {
    for (const LinkSpeed& speed : found.links) {
      if (speed.from == game.node.memories[link.from].name &&
          speed.to == game.node.memories[link.to].name)
        link = {link.from, link.to, speed.bytes_per_second, speed.latency};
    }
  }
  AtomicFile file(path);
  file.write(platform_json(game.node, game.ranks));
  file.commit();
}

Answer calibrate(const Call& call) {
  const auto option = [&](const char* name) {
    return call.settings.has(name) ? call.settings.text(name) : "";
  };
  const std::string file = option("file").empty() ? costs_file() : option("file");
  kit::require_name_for(".json", "--output", option("output"));
  kit::spare_inputs("--output", option("output"), {file});
  const PingPong game = play_ping_pong(option("devices"));
  if (game.rank != 0) return {};
  const Calibration found = measure_links(option("devices"));

  Answer answer;
  const Json network = describe_network(game, answer.text);
  Json::Array links;
  for (const LinkSpeed& link : found.links) {
    answer.text += fmt::format("{:>6} -> {:<6} {:7.2f} GB/s {:8.1f} µs   {}\n", link.from, link.to,
                               link.bytes_per_second * 1e-9, link.latency * 1e6, link.hardware);
    links.push_back(Json::object({{"from", link.from},
                                  {"to", link.to},
                                  {"device", link.hardware},
                                  {"bytes_per_second", link.bytes_per_second},
                                  {"latency", link.latency}}));
  }
  if (links.empty()) answer.text += "No device is in use, so there is no link to measure.\n";
  for (const std::string& note : found.notes) answer.text += fmt::format("  {}\n", note);

  Costs stored;
  try {
    if (!option("output").empty()) write_platform(option("output"), game, found);
    if (!links.empty()) {
      if (file.empty()) throw Error("nothing is stored, as neither HOME nor XDG_CACHE_HOME is set");
      merge_costs(file, {.links = found.links});
    }
    if (std::error_code ignored; std::filesystem::exists(file, ignored)) stored = read_costs(file);
    answer.text += fmt::format("Cost models: {}\n  links: {}\n  run times: {}\n",
                               file.empty() ? "none, as there is no cache folder" : file,
                               stored.links.size(), stored.times.size());
    answer.text +=
        "Run times need no calibrating: a run under a policy that uses them stores them.\n";
  } catch (const Error& error) {
    answer.complaints.emplace_back(error.what());
    answer.status = 1;
  }
  answer.json = Json::object({{"links", std::move(links)},
                              {"network", network},
                              {"notes", found.notes},
                              {"file", file},
                              {"stored_times", stored.times.size()}});
  return answer;
}

}  // namespace

Command calibrate_command() {
  constexpr auto text = kit::Option::Type::text;
  return {.name = "calibrate",
          .summary = "Measure the links between memories and, under mpirun, between ranks",
          .options = {{"devices", text, "none, auto, cuda, or cuda0,cuda2 (default: every GPU)"},
                      {"file", text, "The cost models to add to (default: this machine's)"},
                      {"output", text, "Write the machine as a platform for the simulator"}},
          .outputs = {"output"},
          .run = calibrate,
          .on_all_ranks = true};
}

}  // namespace tessera::lab
