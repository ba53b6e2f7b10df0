#include "plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <lab/graphs.hpp>
#include <lab/platforms.hpp>
#include <lab/words.hpp>
#include <set>
#include <tessera/plugin.hpp>

namespace tessera::lab::compare {
namespace {

using Source = Case::Source;
using std::ranges::count;

constexpr std::size_t most_cells = 100'000;
// The run on one core is the slowest by far, and no verdict rests on it.
constexpr int most_reference_runs = 3;
const Words usual_worker_counts{"2", "4", "8", "16"};

const Setting* find(const Settings& settings, std::string_view name) {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found == settings.end() ? nullptr : &*found;
}

Settings joined(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool sets(const GraphSource& source, const std::string& parameter) {
  return ("," + source.parameters).find("," + parameter + "=") != std::string::npos;
}

/// Whether each repeat has a graph of its own.
bool draws_graphs(const Case& one) {
  if (one.source != Source::graph) return false;
  const GraphSource source(one.subject);
  return source.generated && count(generator_parameters(source.name), "seed") > 0 &&
         !sets(source, "seed") && find(one.problem, "seed") == nullptr;
}

std::int64_t whole_number(const std::string& option, const std::string& text, std::int64_t least,
                          std::int64_t most) {
  kit::Settings settings({{.name = option, .least = least, .most = most}});
  settings.set(option, text);
  return settings.integer(option);
}

void require_at_most_the_limit(std::size_t cells) {
  if (cells > most_cells) {
    throw OptionError(fmt::format("that makes over {} combinations; split the study", most_cells));
  }
}

class Planner {
 public:
  Planner(const Request& request, const Locate& locate, Plan& plan)
      : request_(request), locate_(locate), plan_(plan) {}

  void run() {
    for (const std::string& cpus : request_.cpus) whole_number("cpus", cpus, 0, 4096);
    for (const std::string& workers : request_.workers)
      whole_number("workers", workers, 1, most_simulated_workers);
    for (const std::string& policy : request_.policies) check_policy(policy);
    for (const std::string& platform : request_.platforms) {
      if (platform == recorded_platform) continue;
      if (load_platform(need({"platform", platform})).noise > 0) noisy_.insert(platform);
    }
    for (const std::string& subject : request_.single_subjects()) {
      add_subject({.source = app_named(subject) ? Source::app : Source::graph, .subject = subject});
    }
    if (!request_.program.empty()) {
      need({"program", request_.program[0]});
      add_subject({.source = Source::program, .subject = request_.program[0]});
    }
    if (request_.costs != "frozen" && request_.costs != "cold") need({"costs", request_.costs});
    refuse_what_has_no_effect();
  }

 private:
  std::string need(const Input& input) {
    if (count(plan_.inputs, input) == 0) plan_.inputs.push_back(input);
    return locate_(input);
  }

  void check_policy(const std::string& policy) {
    if (const std::string file = plugin_file(policy); !file.empty()) {
      need({"policy", file});
      return;
    }
    // Starting it finds a wrong name or parameter. A plug-in's code runs only in other processes.
    // Whether a cap on power can be met is for each machine to say, so this core suits any cap.
    Platform core = Platform::equal_workers(1);
    core.workers[0].busy_watts = 1e-9;
    simulate({}, core, {.scheduler = replaced(policy, seed_mark, "1")});
  }

  void refuse_what_has_no_effect() const {
    for (const Request::Sweep& sweep : request_.sweeps) {
      if (used_.contains(sweep.name)) continue;
      throw OptionError(fmt::format(
          "nothing here takes '{0}': it must be an app's option, a parameter that the graph does "
          "not set itself, or {{{0}}} among the program's arguments",
          sweep.name));
    }
    for (const std::string& variant : request_.variants) {
      if (!used_.contains("variant " + variant)) {
        throw OptionError(
            fmt::format("nothing here has the variant '{}'; see `tessera list`", variant));
      }
    }
    if (!request_.devices.empty() && !plan_.has_real_runs()) {
      throw OptionError("--devices is for real runs; a graph gets its devices from --platform");
    }
    const bool machine_given =
        !request_.workers.empty() || !request_.platforms.empty() || !request_.cpus.empty();
    if (machine_given && !used_.contains("a machine")) {
      throw OptionError(
          "the graph has a cost for each of its own workers, so it takes no other machine");
    }
  }

  [[nodiscard]] bool takes(const Case& one, const std::string& name) const {
    if (one.source == Source::program) {
      return std::ranges::any_of(request_.program, [&](const std::string& word) {
        return word.find("{" + name + "}") != std::string::npos;
      });
    }
    if (one.source == Source::app) {
      const kit::App& app = *app_named(one.subject);
      return name == "input" ? !app.inputs.empty()
                             : count(app.options, name, &kit::Option::name) > 0;
    }
    const GraphSource source(one.subject);
    if (sets(source, name)) return false;
    if (!source.generated) return name == "bandwidth" || name == "flops";
    if (name == "size" && sets(source, "tiles")) return false;
    return count(generator_parameters(source.name), name) > 0;
  }

  /// Of the sweeps that the subject takes: those of the method, or else those of the problem.
  std::vector<Settings> combinations(const Case& one, bool of_method) {
    // A generator with a fixed number of tiles has a larger problem with a larger tile.
    const bool tile_is_method =
        one.source != Source::graph || sets(GraphSource(one.subject), "size") ||
        (takes(one, "size") && count(request_.sweeps, "size", &Request::Sweep::name) > 0);
    std::vector<Settings> all(1);
    for (const auto& [name, values] : request_.sweeps) {
      if (!takes(one, name) || (name == "tile" && tile_is_method) != of_method) continue;
      used_.insert(name);
      require_at_most_the_limit(all.size() * values.size());
      std::vector<Settings> longer;
      for (const Settings& start : all) {
        for (const std::string& value : values) {
          longer.push_back(joined(start, {{name, value, values.size() > 1}}));
        }
      }
      all = std::move(longer);
    }
    return all;
  }

  static bool is_plain(const Case& one, const Settings& method) {
    const Setting* variant = find(method, "variant");
    if (one.source != Source::app) return false;
    const auto& variants = app_named(one.subject)->variants;
    if (variant == nullptr || variant->value == default_variant) return variants[0].plain;
    return std::ranges::find(variants, variant->value, &kit::Variant<std::any>::name)->plain;
  }

  std::vector<Settings> methods_of(const Case& one) {
    const std::vector<Settings> tiles = combinations(one, true);
    std::vector<Settings> methods;
    Words names;
    if (one.source == Source::app) {
      names = request_.variants_of(*app_named(one.subject));
      used_.insert(fmt::format("variant {}", all_variants));
    } else if (takes(one, "variant")) {
      names = request_.variants;
    }
    for (const std::string& name : names) {
      used_.insert("variant " + name);
      const Settings variant{{"variant", name, true}};
      if (is_plain(one, variant)) {
        methods.push_back(variant);
        continue;
      }
      for (const Settings& tile : tiles) methods.push_back(joined(variant, tile));
    }
    return methods.empty() ? tiles : methods;
  }

  void add_subject(Case one) {
    const std::vector<Settings> methods = methods_of(one);
    for (const Settings& problem : combinations(one, false)) {
      one.problem = problem;
      if (one.source == Source::graph) {
        add_graph(one, methods);
      } else {
        add_real(one, methods);
      }
    }
  }

  /// Adds a cell for each method and policy, and returns the index of the first.
  std::size_t add_case(const Case& one, const std::vector<Settings>& methods,
                       const Words& policies) {
    const std::size_t first = plan_.cells.size();
    const bool varies = !one.simulated || draws_graphs(one) || noisy_.contains(one.platform);
    for (const Settings& method : methods) {
      const bool plain = is_plain(one, method);
      if (plain && one.simulated) continue;
      for (const std::string& policy : plain ? Words{""} : policies) {
        const bool exact = !varies && policy != "random" && policy.find(seed_mark) == policy.npos;
        const int runs =
            one.reference ? std::min(request_.repeats, most_reference_runs) : request_.repeats;
        plan_.cells.push_back(
            {.case_index = plan_.cases.size(),
             .method = method,
             .policy = policy,
             .runs = exact ? 1 : runs,
             .traced_runs = one.simulated || one.reference || plain ? 0 : request_.traced,
             .exact = exact});
      }
    }
    require_at_most_the_limit(plan_.cells.size());
    if (plan_.cells.size() > first) plan_.cases.push_back(one);
    return first;
  }

  void add_graph(Case one, const std::vector<Settings>& methods) {
    const Locate note = [&](const Input& input) { return need(input); };
    TaskGraph graph;
    for (const Settings& method : methods)
      graph = load_graph(graph_text(one, method, request_.seed, note));
    one.simulated = true;
    one.in_seconds = graph.recorded || graph.tasks[0].kernel != TaskGraph::none;
    Words workers = request_.workers.empty() ? request_.cpus : request_.workers;
    std::erase(workers, "0");
    const std::string file = GraphSource(one.subject).name;
    const bool has_machine = graph.recorded && is_trace(need({"graph", file}));
    Words platforms = request_.platforms;
    if (workers.empty() && platforms.empty()) {
      if (has_machine) platforms.emplace_back(recorded_platform);
      if (!has_machine && graph.workers() == 0) workers = usual_worker_counts;
    }
    if (graph.workers() > 0) {
      add_case(one, methods, request_.policies);
      if (workers == Words{std::to_string(graph.workers())}) used_.insert("a machine");
      return;
    }
    used_.insert("a machine");
    for (const std::string& number : workers) {
      one.workers = number;
      add_case(one, methods, request_.policies);
    }
    one.workers.clear();
    one.in_seconds = true;
    for (const std::string& platform : platforms) {
      if (platform == recorded_platform && !has_machine) {
        throw OptionError(
            fmt::format("{} is no trace, so it has no recorded machine", one.subject));
      }
      if (platform == recorded_platform) need({"platform", file});
      one.platform = platform;
      add_case(one, methods, request_.policies);
    }
  }

  /// Simulates the traces of the real cells from `first` up to `end`.
  void add_simulated(Case one, const std::vector<Settings>& methods, std::size_t first,
                     std::size_t end) {
    one.simulated = true;
    const auto bundled = std::ranges::find(request_.policies, "", plugin_file);
    const std::string& recorder =
        bundled != request_.policies.end() ? *bundled : request_.policies[0];
    for (std::size_t index = add_case(one, methods, request_.policies); index < plan_.cells.size();
         ++index) {
      for (std::size_t real = first; real < end; ++real) {
        Cell& source = plan_.cells[real];
        if (source.method != plan_.cells[index].method || source.policy != recorder) continue;
        source.records = true;
        source.traced_runs = std::max(source.traced_runs, 1);
        plan_.cells[index].recording = real;
      }
    }
  }

  void add_real(const Case& problem, const std::vector<Settings>& methods) {
    used_.insert("a machine");
    if (problem.source == Source::app) {
      for (const Settings& method : methods) {
        app_options(problem, method, [&](const Input& input) { return need(input); });
      }
    }
    std::vector<Case> machines;
    for (const std::string& devices : request_.devices.empty() ? Words{""} : request_.devices) {
      for (const std::string& cpus : request_.cpus.empty() ? Words{""} : request_.cpus) {
        if (cpus == "0" && devices == "none") continue;
        Case& one = machines.emplace_back(problem);
        one.cpus = cpus;
        one.devices = devices.empty() && !cpus.empty() && cpus != "0" ? "none" : devices;
      }
    }
    if (machines.empty()) throw OptionError("--cpus 0 with --devices none leaves no worker");
    const auto is_one_core = [](const Case& one) {
      return one.cpus == "1" && one.devices == "none";
    };
    if (request_.baseline && std::ranges::none_of(machines, is_one_core)) {
      Case one = problem;
      one.cpus = "1";
      one.devices = "none";
      one.reference = true;
      add_case(one, {methods.front()}, {"auto"});
    }

    std::size_t first = 0;
    std::size_t end = 0;
    for (Case one : machines) {
      first = add_case(one, methods, request_.policies);
      end = plan_.cells.size();
      one.platform = recorded_platform;
      if (count(request_.platforms, recorded_platform) > 0) add_simulated(one, methods, first, end);
    }
    // Other machines run what was recorded on the last real one.
    for (const std::string& workers : request_.workers) {
      Case one = problem;
      one.workers = workers;
      add_simulated(one, methods, first, end);
    }
    for (const std::string& platform : request_.platforms) {
      Case one = problem;
      one.platform = platform;
      if (platform != recorded_platform) add_simulated(one, methods, first, end);
    }
  }

  const Request& request_;
  const Locate& locate_;
  Plan& plan_;
  std::set<std::string> noisy_;
  std::set<std::string> used_;
};

std::string with_swept(std::string text, const Settings& settings) {
  for (const Setting& setting : settings) {
    if (!setting.swept) continue;
    text += (text.empty() ? "" : ", ") + (setting.name == "variant" ? "" : setting.name + " ") +
            setting.value;
  }
  return text;
}

}  // namespace

std::string Case::problem_name() const {
  Settings all = problem;
  for (Setting& setting : all) setting.swept = true;
  return with_swept(subject, all);
}

std::string Case::machine_name() const {
  if (!simulated) return devices.empty() || devices == "none" ? "real" : "real with " + devices;
  if (platform != recorded_platform) {
    return "simulated" +
           (platform.empty() ? "" : " " + std::filesystem::path(platform).filename().string());
  }
  return devices.empty() || devices == "none" ? "simulated as recorded"
                                              : "simulated as recorded with " + devices;
}

std::string Cell::name() const {
  std::string text = with_swept("", method);
  if (policy.empty() || (policy == "auto" && !text.empty())) return text;
  return text.empty() ? policy : text + ", " + policy;
}

Plan::Plan(const Request& request, const Locate& locate) { Planner(request, locate, *this).run(); }

bool Plan::has_real_runs() const { return !std::ranges::all_of(cases, &Case::simulated); }

std::string graph_text(const Case& one, const Settings& method, std::int64_t seed,
                       const Locate& locate) {
  const GraphSource source(one.subject);
  const Settings settings = joined(one.problem, method);
  Words parameters;
  if (!source.parameters.empty()) parameters.push_back(source.parameters);
  for (const Setting& setting : settings) parameters.push_back(setting.name + "=" + setting.value);
  if (draws_graphs(one)) parameters.push_back(fmt::format("seed={}", seed));
  std::string name = source.generated ? source.name : locate({"graph", source.name});
  return parameters.empty() ? name : fmt::format("{}:{}", name, fmt::join(parameters, ","));
}

Words app_options(const Case& one, const Settings& method, const Locate& locate) {
  const kit::App& app = *app_named(one.subject);
  kit::Settings checked(app.options);
  Words words;
  for (const Setting& setting : joined(one.problem, method)) {
    const auto option = std::ranges::find(app.options, setting.name, &kit::Option::name);
    if (setting.name == "variant" && setting.value == default_variant) continue;
    if (setting.name == "input") {
      words.emplace_back("--input");
      for (const std::string& file : split(setting.value, '+'))
        words.push_back(locate({"input", file}));
    } else if (option == app.options.end() || option->type != kit::Option::Type::flag) {
      if (setting.name != "variant") checked.set(setting.name, setting.value);
      words.push_back("--" + setting.name + "=" + setting.value);
    } else if (setting.value == "on") {
      words.push_back("--" + setting.name);
    } else if (setting.value != "off") {
      throw OptionError(fmt::format("{} is on or off, not '{}'", setting.name, setting.value));
    }
  }
  return words;
}

}  // namespace tessera::lab::compare
