// `tessera simulate`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <kit/runner.hpp>
#include <lab/command.hpp>
#include <lab/energy_json.hpp>
#include <lab/graphs.hpp>
#include <lab/platforms.hpp>
#include <numeric>
#include <set>
#include <tessera/plugin.hpp>
#include <tessera/system.hpp>
#include <words.hpp>

namespace tessera::lab {
namespace {

using kit::Settings;

Platform chosen_platform(const Settings& settings, const std::string& source,
                         const TaskGraph& graph) {
  if (settings.has("workers"))
    return Platform::equal_workers(static_cast<int>(settings.integer("workers")));
  if (settings.has("platform"))
    return load_platform(settings.text("platform"),
                         settings.has("ranks") || graph.ranks > 1 ? graph.ranks : 0);
  if (graph.workers() != 0) return Platform::equal_workers(graph.workers());
  if (is_trace(source)) return load_platform(std::filesystem::absolute(source));
  throw OptionError(
      fmt::format("say what to run on: --workers N, or --platform with a file or one of {}",
                  fmt::join(shipped_platforms(), ", ")));
}

TaskGraph graph_for(const Settings& settings, const std::string& argument) {
  TaskGraph graph = load_graph(argument);
  if (!settings.has("ranks") || settings.integer("ranks") == graph.ranks) return graph;
  const std::string owners = settings.has("owners") ? settings.text("owners") : "";
  const Ownership ownership = owners == "slabs"    ? Ownership::slabs
                              : owners == "boxes"  ? Ownership::boxes
                              : owners == "cyclic" ? Ownership::cyclic
                                                   : Ownership::usual;
  return spread_over_ranks(std::move(graph), static_cast<int>(settings.integer("ranks")),
                           ownership);
}

Platform platform_for(const Settings& settings, const std::string& source, const TaskGraph& graph) {
  Platform platform = chosen_platform(settings, source, graph);
  if (platform.equal && (settings.has("times") || settings.has("save-platform")))
    throw OptionError("--times and --save-platform need a platform, and not equal workers");
  if (settings.has("times")) import_times(platform, settings.text("times"));
  if (settings.has("noise")) platform.noise = settings.real("noise");
  return platform;
}

void check_options(const Settings& settings, const std::string& source) {
  if (settings.has("workers") && settings.has("platform"))
    throw OptionError("give --workers or --platform, not both");
  if (settings.has("ranks") && !settings.has("platform"))
    throw OptionError(
        "--ranks needs a --platform with a network, such as `tessera calibrate` writes under "
        "mpirun");
  if (settings.has("owners") && !settings.has("ranks")) throw OptionError("--owners needs --ranks");
  std::vector<std::string> inputs{source, plugin_file(settings.text("scheduler"))};
  for (const char* option : {"platform", "times"})
    if (settings.has(option)) inputs.push_back(settings.text(option));
  for (const std::string option : {"trace", "save-platform"})
    if (settings.has(option)) kit::spare_inputs("--" + option, settings.text(option), inputs);
  if (!settings.has("save-platform")) return;
  const std::string& saved = settings.text("save-platform");
  kit::require_name_for(".json", "--save-platform", saved);
  if (settings.has("trace"))
    kit::require_apart("--save-platform", saved, "--trace", settings.text("trace"));
}

/// The graph's kernels of which the platform has times that nobody measured.
std::set<std::string> modelled_kernels(const TaskGraph& graph, const Platform& platform) {
  std::vector<bool> is_kernel(graph.names.size());
  for (const TaskGraph::Task& task : graph.tasks)
    if (task.kernel != TaskGraph::none) is_kernel[task.kernel] = true;
  std::set<std::string> modelled;
  for (const Platform::KernelTime& time : platform.times) {
    const auto name = std::ranges::find(graph.names, time.kernel);
    if (!time.measured && name != graph.names.end() && is_kernel[name - graph.names.begin()])
      modelled.insert(time.kernel);
  }
  return modelled;
}

void add_schedule(const TaskGraph& graph, const Platform& platform, const Simulation& result,
                  Answer& answer) {
  std::vector<TaskGraph::Id> order(result.runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](TaskGraph::Id task) { return result.runs[task].start; });
  Json::Array rows;
  answer.text += fmt::format("\n{:>12} {:>12}  {:8} {}\n", "start", "end", "worker", "task");
  for (const TaskGraph::Id task : order) {
    const Simulation::Run& run = result.runs[task];
    const std::string& worker = platform.workers[run.worker].name;
    answer.text += fmt::format("{:12.6g} {:12.6g}  {:8} {}\n", run.start, run.end, worker,
                               graph.name_of(task));
    rows.push_back(Json::object({{"task", task},
                                 {"name", graph.name_of(task)},
                                 {"worker", worker},
                                 {"start", run.start},
                                 {"end", run.end}}));
  }
  answer.json.set("schedule", std::move(rows));
}

Answer describe(const TaskGraph& graph, const Platform& platform, const SimulationOptions& options,
                const Simulation& result) {
  const std::set<std::string> modelled = modelled_kernels(graph, platform);
  Json counters = Json::object({});
  for (const Counter& counter : result.counters) counters.set(counter.name, counter.value);
  Answer answer;
  answer.json =
      Json::object({{"graph", graph.name},
                    {"platform", platform.name},
                    {"workers", platform.workers.size()},
                    {"devices", std::ssize(platform.workers) - platform.machine().count(cpu)},
                    {"scheduler", options.scheduler},
                    {"seed", options.seed},
                    {"tasks", graph.tasks.size()},
                    {"ranks", platform.ranks()},
                    {"messages", result.messages.size()},
                    {"makespan", result.makespan},
                    {"program_end", result.program_end},
                    {"lower_bound", result.lower_bound},
                    {"critical_path", result.critical_path},
                    {"work", result.work},
                    {"sequential", result.sequential},
                    {"bytes_moved", result.bytes_moved},
                    {"evictions", result.evictions},
                    {"joules", result.energy.joules},
                    {"energy", energy_json(result.energy)},
                    {"policy_seconds", options.time_policy ? Json(result.policy_seconds) : Json()},
                    {"prediction_error", result.prediction_error},
                    {"modelled_kernels", std::vector(modelled.begin(), modelled.end())},
                    {"counters", counters}});

  const auto line = [&](std::string_view label, const std::string& value) {
    answer.text += fmt::format("  {:16} {}\n", label, value);
  };
  const char* const unit = !platform.equal || graph.recorded ? " s" : "";
  const auto time = [&](double value) { return fmt::format("{:.6g}{}", value, unit); };
  answer.text = fmt::format("{}: {} tasks on {}, under {}\n", graph.name, graph.tasks.size(),
                            platform.name, options.scheduler);
  line("makespan", time(result.makespan));
  if (result.program_end > result.makespan) line("program's end", time(result.program_end));
  line("lower bound",
       time(result.lower_bound) +
           (result.lower_bound > 0 ? fmt::format(" (the makespan is {:.1f}% above it)",
                                                 100 * (result.makespan / result.lower_bound - 1))
                                   : ""));
  line("critical path", time(result.critical_path));
  if (result.sequential && result.makespan > 0)
    line("speed-up", fmt::format("{:.2f} over one core", *result.sequential / result.makespan));
  if (result.bytes_moved > 0 && platform.memories.size() > 1)
    line("moved", format_bytes(result.bytes_moved));
  if (!result.messages.empty())
    line("messages", fmt::format("{} between {} ranks", result.messages.size(), graph.ranks));
  if (result.evictions > 0) line("evictions", std::to_string(result.evictions));
  if (result.energy.joules) line("energy", analysis::energy_summary(result.energy));
  if (options.time_policy)
    line("in the policy", fmt::format("{:.3g} s, real", result.policy_seconds));
  for (const Counter& counter : result.counters)
    line(counter.name, fmt::format("{:.6g}", counter.value));
  if (!modelled.empty())
    answer.text +=
        fmt::format("Times are modelled, not measured, for {}.\n", fmt::join(modelled, ", "));
  if (platform.equal && std::ranges::any_of(graph.edges, [](const TaskGraph::Edge& edge) {
        return edge.bytes > 0 && edge.cost == 0;
      })) {
    answer.text +=
        "Equal workers share one memory, so the edges' bytes are free. "
        "GRAPH:bandwidth=B charges for them.\n";
  }
  return answer;
}

Answer run(const Call& call) {
  const Settings& settings = call.settings;
  const std::string source = GraphSource(call.arguments[0]).name;
  check_options(settings, source);
  const TaskGraph graph = graph_for(settings, call.arguments[0]);
  const Platform platform = platform_for(settings, source, graph);
  // Before the run, so that a time which turns out to be missing can be added to the file.
  if (settings.has("save-platform")) {
    AtomicFile file(settings.text("save-platform"));
    file.write(platform_json(platform));
    file.commit();
  }

  SimulationOptions options{.scheduler = settings.text("scheduler"),
                            .seed = static_cast<std::uint64_t>(settings.integer("seed")),
                            .window = static_cast<std::size_t>(settings.integer("window")),
                            .time_policy = settings.has("time-policy")};
  if (settings.has("trace")) options.trace = settings.text("trace");
  if (settings.given("window")) options.whole_graph = false;
  if (settings.has("as")) options.whole_graph = settings.text("as") == "graph";
  const Simulation result = simulate(graph, platform, options);

  Answer answer = describe(graph, platform, options, result);
  if (settings.has("check")) {
    const std::optional<std::string> violation = find_violation(graph, platform, result);
    answer.json.set("valid", !violation);
    answer.status = violation ? 1 : 0;
    if (violation) answer.complaints.push_back("the schedule is not valid: " + *violation);
    if (!violation) answer.text += "The schedule is valid.\n";
  }
  if (settings.has("schedule")) add_schedule(graph, platform, result, answer);
  return answer;
}

}  // namespace

Command simulate_command() {
  using Type = kit::Option::Type;
  return {
      .name = "simulate",
      .summary = "Run a policy on a graph in virtual time",
      .arguments = {.name = "GRAPH", .help = "A trace, a graph file, or a generator"},
      .options =
          {{.name = "workers", .help = "So many equal workers", .most = most_simulated_workers},
           {"platform", Type::text, "A platform file, a shipped platform, or a trace's machine"},
           {.name = "ranks",
            .help = "Spread the graph over so many of the platform's nodes",
            .most = most_simulated_ranks},
           {.name = "owners",
            .type = Type::text,
            .help = "Which rank has each tile (default: slabs of grids, cyclic matrices)",
            .choices = {"slabs", "boxes", "cyclic"}},
           {"scheduler", Type::text, "A policy or a plug-in, with its parameters", "auto"},
           {"trace", Type::text, "Write a trace of the simulated run"},
           {"schedule", Type::flag, "List each task's worker, start and end"},
           {"check", Type::flag, "Check the schedule independently"},
           {.name = "as",
            .type = Type::text,
            .help = "All tasks at once, or submitted as by a program, which is a trace's default",
            .choices = {"graph", "program"}},
           {.name = "window",
            .help = "How many tasks a program may have unfinished",
            .preset = std::to_string(Options{}.window)},
           {"times", Type::text, "Take kernels' times from this trace or file of cost models"},
           {.name = "noise",
            .type = Type::real,
            .help = "The standard deviation of run times, as a share of them",
            .range = kit::Range::from(0, 10)},
           {.name = "seed", .help = "Of the noise", .preset = "1", .least = 0, .most = INT64_MAX},
           {"time-policy", Type::flag, "Measure the real time inside the policy"},
           {"save-platform", Type::text, "Write the platform to a file, to edit it"}},
      .outputs = {"trace", "save-platform"},
      .footer =
          "Examples:\n"
          "  tessera simulate cholesky:tiles=24,tile=1024 --platform gpu-node --scheduler heft\n"
          "  tessera simulate montage.xml --workers 8 --trace montage.trace\n"
          "  tessera simulate run.trace --scheduler prio",
      .run = run};
}

}  // namespace tessera::lab
