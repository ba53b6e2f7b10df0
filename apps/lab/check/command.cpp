// tessera check: runs the cases until one fails, and explains that one or else gives a score.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <kit/runner.hpp>
#include <lab/command.hpp>
#include <lab/graphs.hpp>
#include <lab/words.hpp>
#include <tessera/plugin.hpp>
#include <tessera/system.hpp>
#include <words.hpp>

#include "check.hpp"
#include "course.hpp"

namespace tessera::lab {
namespace {

using Outcome = Verdict::Outcome;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds shrinking_time{10};
// Each try at a graph that loops lasts as long as the patience, so shrinking has this much less.
constexpr double shrinking_impatience = 20;
// Whether a real run fails may depend on timing.
constexpr int real_repeats = 10;
constexpr std::size_t most_tasks_shown = 20;
constexpr std::size_t most_real_tasks = 2000;

/// A real machine runs a program, which has uses of data and no list of edges.
void require_runnable(const TaskGraph& graph, const TestMachine& machine, const std::string& file) {
  bool fits = graph.worker_costs.empty();
  for (const TaskGraph::Task& task : graph.tasks) {
    fits &= task.cost.has_value();
    if (!machine.is_simulated()) fits &= task.parent == TaskGraph::none || task.use_count == 0;
  }
  if (!machine.is_simulated()) {
    fits &= graph.edges.empty() && graph.tasks.size() <= most_real_tasks;
    for (const TaskGraph::Store& store : graph.stores) {
      fits &= store.size.z == 1 &&
              store.size.x / store.tile.x * (store.size.y / store.tile.y) <= Index{most_real_tasks};
    }
  }
  if (fits) return;
  throw OptionError(fmt::format(
      "{} is not a graph that check can run on {}. It repeats the failures that it has saved; for "
      "other graphs, use tessera simulate",
      file, machine.name));
}

class Check {
 public:
  explicit Check(const Call& call)
      : settings_(call.settings),
        // The standard library's own checks turn a read past an end into a crash at that place.
        policy_{built_scheduler(call.arguments[0], {"-D_GLIBCXX_ASSERTIONS"}), call.arguments[0]},
        patience_(call.settings.real("timeout")) {
    const std::string file = plugin_file(policy_.shown);
    if (settings_.has("output")) {
      kit::spare_inputs("--output", settings_.text("output"), {file});
      kit::require_name_for(".json", "--output", settings_.text("output"));
    }
    if (file.empty()) find_scheduler(policy_.shown);  // A case's process knows one more name.
    answer_.json = Json::object(
        {{"scheduler", policy_.shown}, {"passed", false}, {"failure", {}}, {"score", {}}});
  }

  Answer run() {
    // With a saved graph the case is the first child, which is the one that a debugger follows.
    if (!settings_.has("graph") && !plugin_file(policy_.shown).empty()) require_a_policy();
    const bool passed = settings_.has("graph") ? repeat_saved() : conform() && score();
    answer_.json.set("passed", passed);
    answer_.json.set("cases", cases_);
    answer_.json.set("machines", machines_);
    answer_.status = passed ? 0 : 1;
    return std::move(answer_);
  }

 private:
  /// A file with none, or with several, is no case's fault. A crash is left for the first to
  /// explain.
  void require_a_policy() const {
    const Verdict verdict = watch(policy_, {}, patience_, [&](Watch&) {
      try {
        return find_scheduler(policy_.built).make != nullptr;
      } catch (const Error& error) {
        throw OptionError(error.what());
      }
    });
    if (verdict.outcome != Outcome::refused) return;
    // The message names the file in the cache, which means nothing to the user.
    throw OptionError(
        replaced(verdict.message, plugin_file(policy_.built), plugin_file(policy_.shown)));
  }

  Verdict attempt(const TestMachine& machine, const TaskGraph& graph) {
    Verdict verdict = try_policy(policy_, machine, graph, patience_);
    if (verdict.outcome == Outcome::refused) throw OptionError(verdict.message);
    if (verdict.outcome != Outcome::skipped) ++cases_;
    return verdict;
  }

  void conclude(const TestMachine& machine, const Verdict& verdict, std::size_t cases) {
    const bool skipped = verdict.outcome == Outcome::skipped;
    const char* result = verdict.is_fault() ? "FAILED" : (skipped ? "skipped" : "passed");
    answer_.text +=
        fmt::format("{:<7}  {:<11}  {}: {}\n", result, machine.name, machine.description,
                    skipped ? "there is none" : analysis::counted(cases, "case"));
    machines_.push_back(
        Json::object({{"name", machine.name}, {"result", verdict.is_fault() ? "failed" : result}}));
  }

  static std::vector<TaskGraph> graphs_for(const TestMachine& machine) {
    std::vector<TaskGraph> all = test_graphs();
    // Every case has to start the GPU anew, and the last has some of everything.
    if (machine.sort == TestMachine::Sort::real_gpu) all.erase(all.begin(), all.end() - 1);
    std::vector<TaskGraph> graphs;
    for (const TaskGraph& graph : all) {
      graphs.push_back(fitted_to(machine, graph));
      if (!machine.is_simulated()) continue;
      graphs.push_back(graphs.back());
      graphs.back().recorded = true;
      graphs.back().name += ", as a running program";
    }
    return graphs;
  }

  bool conform() {
    for (const TestMachine& machine : test_machines()) {
      if (settings_.has("machine") && settings_.text("machine") != machine.name) continue;
      const std::size_t before = cases_;
      Verdict verdict;
      for (const TaskGraph& graph : graphs_for(machine)) {
        verdict = attempt(machine, graph);
        if (!verdict.is_fault()) continue;
        conclude(machine, verdict, cases_ - before);
        shrink_and_explain(machine, graph, verdict);
        return false;
      }
      conclude(machine, verdict, cases_ - before);
    }
    return true;
  }

  bool repeat_saved() {
    if (!settings_.has("machine")) throw OptionError("--graph needs the --machine to run it on");
    const TestMachine& machine = test_machine(settings_.text("machine"));
    const TaskGraph graph = fitted_to(machine, load_graph(settings_.text("graph")));
    require_runnable(graph, machine, settings_.text("graph"));
    Verdict verdict = attempt(machine, graph);
    for (int run = 1;
         run < real_repeats && !machine.is_simulated() && verdict.outcome == Outcome::passed; ++run)
      verdict = attempt(machine, graph);
    conclude(machine, verdict, cases_);
    if (verdict.is_fault())
      explain(machine, graph, verdict, "The graph has", settings_.text("graph"));
    return verdict.outcome == Outcome::passed;
  }

  // A failure.

  void shrink_and_explain(const TestMachine& machine, const TaskGraph& graph,
                          const Verdict& verdict) {
    const Clock::time_point deadline = Clock::now() + shrinking_time;
    const bool stuck = verdict.outcome == Outcome::stuck;
    Verdict last = verdict;
    const auto fails_alike = [&](const TaskGraph& candidate, double patience) {
      const Verdict other = try_policy(policy_, machine, candidate, patience);
      const bool alike = other.is_fault() && other.symptom == verdict.symptom;
      if (alike) last = other;
      return alike;
    };
    bool in_time = true;
    const auto shrink_with = [&](double patience) {
      last = verdict;
      return shrink(graph, [&](const TaskGraph& candidate) {
        in_time = Clock::now() < deadline;
        return in_time && fails_alike(candidate, patience);
      });
    };
    TaskGraph small = shrink_with(stuck ? patience_ / shrinking_impatience : patience_);
    // Impatience may have taken a slow call for an endless one.
    if (stuck && !fails_alike(small, patience_)) small = shrink_with(patience_);
    explain(machine, small, last,
            fmt::format("It failed on \"{}\". The smallest graph that {} has", graph.name,
                        in_time ? "shows this" : "was found in the time"),
            small.tasks.empty() ? "" : save(small));
  }

  /// Returns the file, or nothing if it cannot be written. Replaces none that was not named.
  std::string save(const TaskGraph& graph) {
    const std::string text = graph_json(graph);
    std::string path = settings_.has("output") ? settings_.text("output") : "";
    std::error_code ignored;
    for (int number = 1; path.empty(); ++number) {
      path = fmt::format("check-failure-{}.json", number);
      if (std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) path.clear();
    }
    try {
      AtomicFile file(path);
      file.write(text);
      file.commit();
      return path;
    } catch (const Error& error) {
      answer_.complaints.push_back(std::string(error.what()) + "; name another file with --output");
      return "";
    }
  }

  void explain(const TestMachine& machine, const TaskGraph& graph, const Verdict& verdict,
               const std::string& introduction, const std::string& file) {
    std::string& text = answer_.text;
    text += fmt::format("\n{}\n\n", verdict.message);
    if (const std::string& printed = verdict.printed; !printed.empty())
      text += fmt::format("It printed:\n{}{}\n", printed, printed.ends_with('\n') ? "" : "\n");
    // The standard library's words for reading an empty std::optional all have this one.
    const bool reads_nothing = (verdict.message + verdict.printed).find("optional") != text.npos;
    if (reads_nothing && !machine.is_simulated()) {
      text +=
          "On a real machine, task.predicted_time(worker) is empty until such a task has run "
          "there.\nIf the policy reads it, use value_or.\n\n";
    }

    const std::vector<std::string> tasks = describe_tasks(graph);
    text += fmt::format("{} {}{}\n", introduction, analysis::counted(tasks.size(), "task"),
                        tasks.empty() ? "." : ":");
    for (std::size_t task = 0; task < std::min(tasks.size(), most_tasks_shown); ++task)
      text += fmt::format("  {}\n", tasks[task]);
    if (tasks.size() > most_tasks_shown)
      text += fmt::format("  and {} more\n", tasks.size() - most_tasks_shown);

    std::string command =
        fmt::format("tessera check {} --machine {}", for_a_shell(policy_.shown), machine.name);
    if (!file.empty()) command += " --graph " + for_a_shell(file);
    if (settings_.given("timeout")) command += fmt::format(" --timeout {}", patience_);
    text += fmt::format("\nTo repeat it:\n  {}\n", command);
    answer_.json.set("failure", Json::object({{"message", verdict.message},
                                              {"machine", machine.name},
                                              {"tasks", tasks},
                                              {"printed", verdict.printed},
                                              {"file", file.empty() ? Json() : Json(file)},
                                              {"command", command}}));
  }

  // The score.

  struct Row {
    std::string policy{};
    std::vector<double> makespans{};
    double score = 0;
  };

  bool score() {
    if (settings_.has("machine")) return true;
    const std::vector<Workload> loads = workloads();
    std::vector<Row> rows{{policy_.shown}};
    bool repeatable = true;
    for (const Workload& load : loads) {
      std::vector<double> makespans;
      for (int run = 0; run < 2; ++run) {
        const Verdict verdict = attempt(*load.machine, load.graph);
        if (verdict.is_fault()) {
          answer_.text +=
              fmt::format("FAILED   {:<11}  {}\n", load.machine->name, load.description);
          shrink_and_explain(*load.machine, load.graph, verdict);
          return false;
        }
        makespans.push_back(verdict.makespan);
      }
      rows[0].makespans.push_back(makespans[0]);
      repeatable &= makespans[0] == makespans[1];
    }
    for (const SchedulerInfo& bundled : schedulers()) {
      // With its usual budget, `search` would take longer than all the rest of the check.
      const std::string name = bundled.name == "search" ? "search:budget=0.05" : bundled.name;
      // The score is for time, which `energy` gives up on purpose.
      if (name == policy_.shown || name == "energy") continue;
      Row& row = rows.emplace_back(Row{name});
      for (const Workload& load : loads) {
        row.makespans.push_back(simulate_on(*load.machine, load.graph, name).makespan);
      }
    }
    answer_.json.set("repeatable", repeatable);
    if (!repeatable) {
      answer_.text +=
          "\nTwo simulations of one graph differed, so comparisons will be noisy. Take the time\n"
          "from setup.now, and seed random numbers with a constant or a parameter.\n";
    }
    show_scores(loads, std::move(rows));
    return true;
  }

  void show_scores(const std::vector<Workload>& loads, std::vector<Row> rows) {
    std::string& text = answer_.text;
    text += "\nSimulated time, as a multiple of the shortest:\n";
    std::string heading = "  score";
    for (std::size_t load = 0; load < loads.size(); ++load) {
      text += fmt::format("  {:<9}{}\n", loads[load].name, loads[load].description);
      heading += fmt::format("{:>9}", loads[load].name);
      double best = rows[0].makespans[load];
      for (const Row& row : rows) best = std::min(best, row.makespans[load]);
      for (Row& row : rows) row.score -= std::log(row.makespans[load] /= best);
    }
    for (Row& row : rows) row.score = 100 * std::exp(row.score / static_cast<double>(loads.size()));
    const double own = rows[0].score;
    const auto rank =
        1 + std::ranges::count_if(rows, [&](const Row& row) { return row.score > own; });
    std::ranges::stable_sort(rows, std::greater{}, &Row::score);

    text += '\n' + heading + '\n';
    Json::Array scores;
    for (const Row& row : rows) {
      Json times;
      text += fmt::format("{} {:5.1f}", row.policy == policy_.shown ? '>' : ' ', row.score);
      for (std::size_t load = 0; load < loads.size(); ++load) {
        text += fmt::format("{:9.2f}", row.makespans[load]);
        times.set(loads[load].name, row.makespans[load]);
      }
      text += fmt::format("   {}\n", row.policy);
      scores.push_back(
          Json::object({{"scheduler", row.policy}, {"score", row.score}, {"times", times}}));
    }
    text += fmt::format("\n{} passed {}. It scores {:.1f} of 100, in place {} of {}.\n",
                        policy_.shown, analysis::counted(cases_, "case"), own, rank, rows.size());
    answer_.json.set("score", own);
    answer_.json.set("rank", rank);
    answer_.json.set("scores", std::move(scores));
  }

  const kit::Settings& settings_;
  Policy policy_;
  double patience_;
  std::size_t cases_ = 0;
  Json::Array machines_;
  Answer answer_;
};

Answer check(const Call& call) {
  const kit::Settings& settings = call.settings;
  const std::optional<int> lab = lab_of(call.arguments[0]);
  const bool for_a_policy = settings.has("policy") || settings.has("machine") ||
                            settings.has("graph") || settings.has("output");
  if (lab && !for_a_policy) return check_lab(*lab, call);
  if (settings.has("trace")) throw OptionError("--trace is for the check of a lab");
  return Check(call).run();
}

}  // namespace

Command check_command() {
  using Type = kit::Option::Type;
  std::vector<std::string> machines;
  for (const TestMachine& machine : test_machines()) machines.push_back(machine.name);
  return {
      .name = "check",
      .summary = "Test a scheduling policy and score it, or mark a lab of the course",
      .arguments = {"SCHEDULER",
                    "A policy's name, FILE.cpp or FILE.so, with any parameters; or a lab's file"},
      .options = {{.name = "machine",
                   .type = Type::text,
                   .help = "Only this machine, and no score",
                   .choices = machines},
                  {.name = "graph",
                   .type = Type::text,
                   .help = "Only this graph, which an earlier check saved"},
                  {.name = "output",
                   .type = Type::text,
                   .help = "Where to save the graph of a failure (default: check-failure-N.json)"},
                  {.name = "timeout",
                   .type = Type::real,
                   .help =
                       "Seconds of computing in which no task moves, after which the policy loops",
                   .preset = "2",
                   .range = kit::Range::above(0)},
                  {"trace", Type::text, "For a lab: write a trace of its simulated run"},
                  {"policy", Type::flag,
                   "Check a lab's policy as any other, and not for the lab's goals"}},
      .outputs = {"output", "trace"},
      .footer = "Example:\n  tessera new scheduler mine\n  tessera check mine.cpp",
      .run = check};
}

}  // namespace tessera::lab
