// tessera calibrate: measures the links between memories, and stores them with the cost models.
#include <fmt/core.h>

#include <filesystem>
#include <lab/command.hpp>
#include <tessera/costs.hpp>
#include <tessera/error.hpp>

namespace tessera::lab {
namespace {

Answer calibrate(const Call& call) {
  const auto option = [&](const char* name) {
    return call.settings.has(name) ? call.settings.text(name) : "";
  };
  const Calibration found = measure_links(option("devices"));
  const std::string file = option("file").empty() ? costs_file() : option("file");

  Answer answer;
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
                              {"notes", found.notes},
                              {"file", file},
                              {"stored_times", stored.times.size()}});
  return answer;
}

}  // namespace

Command calibrate_command() {
  constexpr auto text = kit::Option::Type::text;
  return {.name = "calibrate",
          .summary = "Measure the links between memories, and store them for later runs",
          .options = {{"devices", text, "none, auto, cuda, or cuda0,cuda2 (default: every GPU)"},
                      {"file", text, "The cost models to add to (default: this machine's)"}},
          .run = calibrate};
}

}  // namespace tessera::lab
