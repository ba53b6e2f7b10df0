#include "trials.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <analysis.hpp>
#include <apps/kit/progress_bar.hpp>
#include <cmath>
#include <filesystem>
#include <lab/graphs.hpp>
#include <lab/words.hpp>
#include <random>
#include <set>
#include <tessera/costs.hpp>
#include <tessera/detail/child.hpp>
#include <tessera/plugin.hpp>

namespace tessera::lab::compare {
namespace {

namespace fs = std::filesystem;
using Source = Case::Source;

// It asks for the time of every task on every kind of worker, so that each is measured.
constexpr const char* calibrating_policy = "heft";

void add_counter(Figures& figures, std::string_view name, double value) {
  if (!std::isfinite(value)) return;
  const bool standard = name == "steals" || name == "policy_seconds" || name == "prediction_error";
  figures[std::string(standard ? "" : counter_mark) + analysis::printable(name)] = value;
}

void add_bound(Figures& figures, double makespan, double bound) {
  figures["lower_bound"] = bound;
  if (bound > 0) figures["over_bound"] = std::max(0.0, makespan / bound - 1);
}

/// From the JSON of `run` or `simulate`.
void add_energy(Figures& figures, const Json& result) {
  const Json* energy = result.find("energy");
  if (energy == nullptr || !result.at("joules").is_number()) return;
  figures["joules"] = result.at("joules").number();
  for (const char* key : {"mean_watts", "peak_watts", "energy_delay"}) {
    if (energy->at(key).is_number()) figures[key] = energy->at(key).number();
  }
  if (figures["joules"] > 0 && result.at("tasks").number() > 0)
    figures["tasks_per_joule"] = result.at("tasks").number() / figures["joules"];
  figures[fmt::format("{}{} for {}", energy_mark, energy->at("basis").text(),
                      energy->at("covers").text())] = 1;
}

Figures figures_of_simulation(const Json& result) {
  // A real run's time includes the last copies to the host, which follow the last task.
  Figures figures{{"time", result.at("program_end").number()}};
  add_bound(figures, result.at("makespan").number(), result.at("lower_bound").number());
  for (const char* key : {"tasks", "workers", "devices", "bytes_moved", "policy_seconds",
                          "prediction_error", "sequential"}) {
    if (const Json* value = result.find(key); value && value->is_number())
      figures[key] = value->number();
  }
  add_energy(figures, result);
  if (!result.at("modelled_kernels").elements().empty()) figures["modelled"] = 1;
  for (const auto& [name, value] : result.at("counters").members()) {
    if (value.is_number()) add_counter(figures, name, value.number());
  }
  return figures;
}

Figures figures_of_app(const Json& result) {
  Figures figures{{"time", result.at("seconds").number()}};
  add_energy(figures, result);
  const Json::Array& workers = result.at("workers").elements();
  if (workers.empty()) return figures;
  figures["tasks"] = result.at("tasks").number();
  figures["workers"] = static_cast<double>(workers.size());
  figures["devices"] = static_cast<double>(std::ranges::count_if(
      workers, [](const Json& name) { return !name.text().starts_with("cpu"); }));
  return figures;
}

/// The `seconds` of a JSON object that is all of the output, or its last line.
std::optional<double> seconds_printed(const std::string& output) {
  const std::size_t last_line = output.rfind('\n', output.find_last_not_of("\r\n ")) + 1;
  for (const std::string& text : {output, output.substr(last_line)}) {
    try {
      const io::TextFile file("output", text);
      const double seconds = Json::parse(file).at("seconds").number();
      if (seconds > 0) return seconds;
    } catch (const Error&) {  // The program prints something else.
    }
  }
  return std::nullopt;
}

Figures figures_of_trace(const Trace& trace) {
  const analysis::Report report = analysis::analyse(trace);
  const auto workers = static_cast<double>(trace.machine().workers.size());
  Figures figures{{"tasks", static_cast<double>(report.tasks)},
                  {"traced_time", report.makespan},
                  {"bytes_moved", 0},
                  {"workers", workers},
                  {"devices", workers - trace.machine().count(cpu)}};
  add_bound(figures, report.makespan, report.lower_bound);
  for (const analysis::LinkTraffic& link : report.links) figures["bytes_moved"] += link.bytes;
  for (const Trace::Counter& counter : trace.counters())
    add_counter(figures, counter.name, counter.value);
  return figures;
}

class Runner {
 public:
  Runner(Study& study, bool show_progress)
      : study_(study),
        plan_(study.plan()),
        request_(study.request()),
        // A run that outlived an interrupted study may still be writing into that one's.
        scratch_(study.path(fmt::format("scratch/{}", getpid()))),
        locate_([&study](const Input& input) { return study.locate(input); }),
        total_(study.runs_left()),
        bar_(show_progress) {
    fs::create_directories(scratch_);
    if (!request_.program.empty() && fs::is_directory(study.working_folder())) {
      fs::current_path(study.working_folder());
    }
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() {
    std::error_code ignored;
    fs::remove_all(scratch_.parent_path(), ignored);
  }

  Failures run() {
    if (plan_.has_real_runs() && request_.costs != "cold") freeze_costs();
    bar_.begin("comparing");
    // The first traced run is also a cell's warm-up, and shows its faults early.
    rounds(false, true, 0, 1);
    rounds(false, false, 0, request_.repeats);
    rounds(false, true, 1, request_.traced);
    rounds(true, false, 0, request_.repeats);
    return failures_;
  }

 private:
  /// Runs each problem once, starting from this machine's models, and keeps what they become.
  void freeze_costs() {
    const std::string frozen = study_.path(costs_name);
    if (is_file(frozen)) return;
    if (request_.costs != "frozen")
      return write_costs(frozen, read_costs(locate_({"costs", request_.costs})));
    bar_.begin("measuring kernels");
    const std::string learnt = costs_file(cache());
    if (is_file(costs_file())) {
      try {
        write_costs(learnt, read_costs(costs_file()));
      } catch (const Error&) {  // A runtime would do without a damaged file too.
      }
    }
    std::set<Words> done;
    for (std::size_t index = plan_.cells.size();
         index-- > 0;) {  // Larger machines tend to be last.
      Cell cell = plan_.cells[index];
      const Case& one = plan_.case_of(cell);
      if (one.simulated || one.reference || cell.policy.empty()) continue;
      cell.policy.clear();
      // An app's default tile, and with it the sizes of its tasks, may depend on the cores.
      if (!done.insert({one.problem_name(), one.cpus, one.devices, cell.name()}).second) continue;
      // A failure here comes up again in the cell's own runs.
      detail::run_child(real_command(cell, calibrating_policy, seed_of(request_, 0), ""));
      bar_.advance(1 - static_cast<double>(index) / static_cast<double>(plan_.cells.size()));
    }
    write_costs(frozen, is_file(learnt) ? read_costs(learnt) : Costs{});
  }

  /// Each round has one run of each cell. A case's cells run one after another, so that a slow
  /// spell of the machine meets them all, and in a new order each time, so that none has the best
  /// place.
  void rounds(bool simulated, bool traced, int first, int end) {
    for (int repeat = first; repeat < end; ++repeat) {
      std::mt19937_64 dice(seed_of(request_, repeat));
      std::vector<std::tuple<std::size_t, std::uint64_t, std::size_t>> order;
      for (std::size_t index = 0; index < plan_.cells.size(); ++index) {
        const Cell& cell = plan_.cells[index];
        if (plan_.case_of(cell).simulated == simulated &&
            repeat < (traced ? cell.traced_runs : cell.runs)) {
          order.emplace_back(cell.case_index, dice(), index);
        }
      }
      std::ranges::sort(order);
      for (const auto& place : order) attempt({std::get<2>(place), traced, repeat});
    }
  }

  void attempt(const Trial& trial) {
    if (study_.runs().contains(trial)) return;
    bar_.advance(static_cast<double>(tried_++) / static_cast<double>(total_));
    if (failures_.contains(trial.cell)) return;
    const Cell& cell = plan_.cells[trial.cell];
    Figures figures;
    try {
      figures = plan_.case_of(cell).simulated ? simulate(cell, trial) : run_for_real(cell, trial);
    } catch (const Error& error) {
      // A run knows a plug-in only by its file in the cache, which means nothing to the user.
      const std::string built = plugin_file(study_.built(cell.policy));
      failures_[trial.cell] =
          built.empty() ? error.what() : replaced(error.what(), built, plugin_file(cell.policy));
      return;
    }
    study_.add(trial, figures);
  }

  /// A run adds to its models, so each gets its own copy.
  void reset_costs() const {
    fs::remove_all(fs::path(costs_file(cache())).parent_path());
    if (request_.costs != "cold")
      write_costs(costs_file(cache()), read_costs(study_.path(costs_name)));
  }

  [[nodiscard]] std::string cache() const { return scratch_ / "cache"; }
  [[nodiscard]] std::string recording(std::size_t cell) const {
    return study_.path(fmt::format("recordings/{}.trace", cell));
  }

  [[nodiscard]] std::string policy_of(const Cell& cell, std::int64_t seed) const {
    if (cell.policy.empty()) return "";
    if (cell.policy == "random") return fmt::format("random:seed={}", seed);
    return replaced(study_.built(cell.policy), seed_mark, std::to_string(seed));
  }

  static detail::ChildResult succeed(const detail::Child& child) {
    detail::ChildResult result = detail::run_child(child);
    if (result.timed_out) throw Error(result.failure() + "; --timeout allows more");
    if (!result.failure().empty()) throw Error(result.complaint());
    return result;
  }

  Figures simulate(const Cell& cell, const Trial& trial) {
    const Case& one = plan_.case_of(cell);
    const std::int64_t seed = seed_of(request_, trial.repeat);
    if (cell.recording && !study_.runs().contains({*cell.recording, true, 0})) {
      throw Error("the real run that was to be recorded has failed");
    }
    Words words{
        detail::this_program(),
        "simulate",
        cell.recording ? recording(*cell.recording) : graph_text(one, cell.method, seed, locate_),
        "--scheduler",
        policy_of(cell, seed),
        "--seed",
        std::to_string(seed),
        "--time-policy",
        "--json"};
    if (!one.workers.empty()) words.insert(words.end(), {"--workers", one.workers});
    const bool as_recorded = one.platform == recorded_platform;
    if (as_recorded && cell.recording) {
      reset_costs();  // They give the times that the recording does not show.
    } else if (!one.platform.empty()) {
      const std::string name = as_recorded ? GraphSource(one.subject).name : one.platform;
      words.insert(words.end(), {"--platform", locate_({"platform", name})});
    }
    const io::TextFile output(
        "the simulator's output",
        succeed({words, {{"XDG_CACHE_HOME", cache()}}, request_.timeout}).output);
    Figures figures = figures_of_simulation(Json::parse(output));
    if (one.platform.empty()) figures.erase("bytes_moved");  // Equal workers' edges have costs.
    return figures;
  }

  [[nodiscard]] detail::Child real_command(const Cell& cell, const std::string& policy,
                                           std::int64_t seed, const std::string& trace) const {
    const Case& one = plan_.case_of(cell);
    const auto unless_empty = [](const std::string& text) {
      return text.empty() ? std::nullopt : std::optional(text);
    };
    detail::Child child{.environment = {{"XDG_CACHE_HOME", cache()},
                                        {"TESSERA_SCHEDULER", unless_empty(policy)},
                                        {"TESSERA_TRACE", unless_empty(trace)}},
                        .timeout = request_.timeout};
    if (!one.cpus.empty()) child.environment.emplace_back("TESSERA_CPUS", one.cpus);
    if (!one.devices.empty())
      child.environment.emplace_back("TESSERA_DEVICES", replaced(one.devices, "+", ","));
    if (one.source == Source::app) {
      child.words = app_options(one, cell.method, locate_);
      child.words.insert(child.words.begin(),
                         {detail::this_program(), "run", one.subject, "--json"});
      if (!one.cpus.empty()) child.words.push_back("--cpus=" + one.cpus);  // For plain variants.
      return child;
    }
    child.words = request_.program;
    for (std::string& word : child.words) {
      for (const Settings& settings : {one.problem, cell.method}) {
        for (const Setting& setting : settings)
          word = replaced(word, "{" + setting.name + "}", setting.value);
      }
      word = replaced(word, seed_mark, std::to_string(seed));
    }
    child.words[0] = locate_({"program", one.subject});
    return child;
  }

  /// An option that a program sets in code beats the environment, and would make the labels lie.
  static void require_obedience(const Trace& trace, const Case& one, const Cell& cell) {
    const auto name_of = [](const std::string& policy) {
      return policy.substr(0, policy.find(':'));
    };
    const bool named = cell.policy != "auto" && plugin_file(cell.policy).empty();
    if (named && name_of(trace.scheduler()) != name_of(cell.policy)) {
      throw Error(fmt::format("the program ran under {}; leave Options::scheduler empty",
                              trace.scheduler()));
    }
    const int cpus = trace.machine().count(cpu);
    if (!one.cpus.empty() && cpus != std::stoi(one.cpus)) {
      throw Error(fmt::format("the program ran on {} cores; leave Options::cpus empty", cpus));
    }
  }

  Figures run_for_real(const Cell& cell, const Trial& trial) {
    const Case& one = plan_.case_of(cell);
    const std::int64_t seed = seed_of(request_, trial.repeat);
    const std::string trace_path = trial.traced ? scratch_ / "run.trace" : "";
    reset_costs();
    if (trial.traced) fs::remove(trace_path);
    const detail::ChildResult result =
        succeed(real_command(cell, policy_of(cell, seed), seed, trace_path));

    if (!trial.traced && one.source == Source::program) {
      return {{"time", seconds_printed(result.output).value_or(result.seconds)}};
    }
    if (!trial.traced) {
      const io::TextFile output("the app's output", result.output);
      return figures_of_app(Json::parse(output));
    }
    if (!is_file(trace_path)) {
      throw Error(
          "it wrote no trace: it makes no Runtime, or sets Options::trace; --traced 0 does "
          "without");
    }
    const Trace trace(trace_path);
    if (one.source == Source::program) require_obedience(trace, one, cell);
    Figures figures = figures_of_trace(trace);
    if (cell.records && trial.repeat == 0) {
      fs::create_directories(study_.path("recordings"));
      fs::rename(trace_path, recording(trial.cell));
    }
    return figures;
  }

  Study& study_;
  const Plan& plan_;
  const Request& request_;
  fs::path scratch_;
  Locate locate_;
  std::size_t total_;
  std::size_t tried_ = 0;
  Failures failures_;
  kit::ProgressBar bar_;
};

}  // namespace

Failures run_trials(Study& study, bool show_progress) {
  return study.runs_left() == 0 ? Failures{} : Runner(study, show_progress).run();
}

}  // namespace tessera::lab::compare
