// `tessera tune`: the library's search, over the options of `tessera run`. See docs/tune.md.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <apps/kit/progress_bar.hpp>
#include <cstdlib>
#include <filesystem>
#include <kit/runner.hpp>
#include <lab/command.hpp>
#include <lab/words.hpp>
#include <plot/plot.hpp>
#include <set>
#include <suite.hpp>
#include <tessera/detail/child.hpp>
#include <tessera/driver.hpp>
#include <tessera/error.hpp>
#include <tessera/tune.hpp>
#include <words.hpp>

namespace tessera::lab {
namespace {

using Words = std::vector<std::string>;

/// A run that takes so many times as long as the defaults' is given up.
constexpr double hopeless = 2.5;
constexpr std::size_t most_lines = 12;
constexpr std::size_t most_reasons = 4;

/// A word for each option and one for its value, as people type them.
Words words_of(const Choice& choice) {
  Words words;
  for (const auto& [name, value] : choice) words.insert(words.end(), {"--" + name, value});
  return words;
}

std::string line_of(const Words& words) {
  std::string line;
  for (const std::string& word : words)
    line.append(line.empty() ? "" : " ").append(for_a_shell(word));
  return line;
}

std::string name_of(const Choice& choice) {
  return choice.empty() ? "the defaults" : line_of(words_of(choice));
}

/// What the user has set is not searched.
std::vector<Knob> knobs_of(const kit::App& app, const kit::Request& request) {
  std::vector<Knob> knobs;
  for (const auto& [name, least, most] :
       {std::tuple{"tile", 1, 1 << 17}, {"steps-a-pass", 1, 32}}) {
    const auto option = std::ranges::find(app.options, name, &kit::Option::name);
    if (option == app.options.end() || request.settings.given(name)) continue;
    Knob& knob = knobs.emplace_back(Knob{.name = name, .ordered = true});
    for (std::int64_t value = least; value <= std::min<std::int64_t>(most, option->most);
         value *= 2) {
      if (value >= option->least) knob.values.push_back(std::to_string(value));
    }
  }
  for (const Knob& knob : runtime_knobs(request.runtime)) knobs.push_back(knob);
  if (request.variant.empty()) {
    Knob& knob = knobs.emplace_back(Knob{"variant"});
    for (const auto& variant : std::span(app.variants).subspan(1))
      knob.values.push_back(variant.name);
  }
  return knobs;
}

void refuse_what_cannot_be_repeated(const kit::Request& request) {
  if (!request.output.empty() || !request.frames.empty() || !request.checkpoint.empty() ||
      !request.runtime.trace.empty() || request.live) {
    throw OptionError(
        "tune runs the app many times, so it takes no --output, --frames, --checkpoint, --trace or "
        "--live");
  }
  for (const std::string& input : request.settings.inputs) {
    if (std::error_code missing; input == "/dev/stdin" || std::filesystem::is_other(input, missing))
      throw OptionError(fmt::format("tune reads {} many times, so it has to be a file", input));
  }
}

/// Runs the app, a process for each run.
class Trials {
 public:
  explicit Trials(const Call& call)
      : call_(call),
        budget_(call.settings.real("budget")),
        for_energy_(call.settings.text("for") == "energy"),
        bar_(call.show_progress) {
    bar_.begin("tuning");
  }

  std::optional<double> measure(const Choice& choice) {
    const double spent = static_cast<double>(clock_now() - start_) * 1e-9;
    bar_.advance(spent / budget_);
    Words words{detail::this_program(), "run"};
    for (const Words& more : {call_.run_words, words_of(choice), Words{"--json"}})
      words.insert(words.end(), more.begin(), more.end());
    const double left = std::max(budget_ - spent, 1e-3);
    const detail::ChildResult result = detail::run_child(
        {.words = words, .timeout = patience_ ? std::min(*patience_, left) : left});
    const bool is_first = !patience_;
    if (is_first) patience_ = hopeless * result.seconds + 0.1;
    if (!result.failure().empty()) {
      if (is_first) fail(result);
      // It is no news that a setting is slow, or that the app refuses it.
      if (!result.timed_out && result.status != 2)
        left_out_.try_emplace(result.complaint(), choice);
      return std::nullopt;
    }
    const io::TextFile output("the app's output", result.output);
    const Json figures = Json::parse(output);
    if (!for_energy_) return figures.at("seconds").number();
    const std::string fault = why_joules_do_not_count(figures, is_first);
    if (fault.empty()) return figures.at("joules").number();
    if (is_first) throw Error(fmt::format("energy cannot be measured here; {}", fault));
    left_out_.try_emplace(fault, choice);
    return std::nullopt;
  }

  [[nodiscard]] std::string shown(double cost) const {
    return plot::format(cost, for_energy_ ? plot::Unit::joules : plot::Unit::seconds);
  }
  /// The counters of the run with the defaults, if energy is tuned.
  [[nodiscard]] const std::string& covers() const { return covers_; }
  /// Each reason for which a run did not count, with the first choice that had it.
  [[nodiscard]] const std::map<std::string, Choice>& left_out() const { return left_out_; }

 private:
  [[noreturn]] void fail(const detail::ChildResult& result) const {
    if (result.timed_out) {
      throw Error(fmt::format(
          "one run takes over {:g} s; give a larger --budget, or tune on fewer steps", budget_));
    }
    const std::string cause = result.complaint();
    if (result.status == 2) throw OptionError(cause);
    throw Error(cause);
  }

  /// Empty if they do. A run that leaves a counter out, or works on a device that has none, would
  /// win by that alone.
  std::string why_joules_do_not_count(const Json& figures, bool is_first) {
    const Json& energy = figures.at("energy");
    const bool has_total = !figures.at("joules").is_null();
    std::set<std::string> counters;
    for (const Json& part : energy.at("parts").elements()) {
      if (part.at("in_total").boolean()) counters.emplace(part.at("name").text());
    }
    std::set<std::string> notes;
    for (const Json& note : energy.at("notes").elements()) notes.emplace(note.text());
    if (is_first && has_total) {
      covers_ = energy.at("covers").text();
      counters_ = counters;
      notes_ = notes;
    }
    std::erase_if(notes, [&](const std::string& note) { return notes_.contains(note); });
    if (!notes.empty()) return fmt::to_string(fmt::join(notes, "; "));
    for (const std::string& counter : counters_) {
      if (!counters.contains(counter)) return fmt::format("it leaves out {}", counter);
    }
    return has_total ? "" : "it has no total";
  }

  const Call& call_;
  const double budget_;
  const bool for_energy_;
  const std::int64_t start_ = clock_now();
  std::optional<double> patience_;  // In seconds, once the defaults have run.
  std::string covers_;
  std::set<std::string> counters_;  // These two are of the run with the defaults.
  std::set<std::string> notes_;
  std::map<std::string, Choice> left_out_;
  kit::ProgressBar bar_;
};

std::string text_of(const Call& call, Tuning tuning, const Trials& trials) {
  std::ranges::stable_sort(tuning.trials, {}, &Tuning::Trial::median);
  std::string text =
      fmt::format("The best of {}\n", analysis::counted(tuning.trials.size(), "setting"));
  for (std::size_t i = 0; i < tuning.trials.size(); ++i) {
    const Tuning::Trial& trial = tuning.trials[i];
    if (trial.costs.empty() || (i >= most_lines && !trial.choice.empty())) continue;
    text += fmt::format("  {:>9}  {:>7}  {}\n", trials.shown(trial.median()),
                        analysis::counted(trial.costs.size(), "run"), name_of(trial.choice));
  }
  if (!trials.covers().empty())
    text += fmt::format("Joules are measured for {}.\n", trials.covers());
  std::size_t reasons = 0;
  for (const auto& [reason, choice] : trials.left_out()) {
    if (++reasons > most_reasons) break;
    text += fmt::format("A run with {} did not count: {}\n", name_of(choice), reason);
  }
  if (!tuning.finished) text += "The budget ended the search; a larger one may find more.\n";
  if (tuning.best.empty())
    return text + fmt::format("\nNothing beat the defaults, at {}.\n", trials.shown(tuning.cost));
  return text + fmt::format("\n{} in place of {}, with\n  tessera run {} {}\n",
                            trials.shown(tuning.cost), trials.shown(tuning.default_cost),
                            line_of(call.run_words), line_of(words_of(tuning.best)));
}

Answer run(const Call& call) {
  refuse_what_cannot_be_repeated(*call.request);
  unsetenv("TESSERA_TRACE");  // Neither a trial nor a look at the machine is to replace that file.
  const double budget = call.settings.real("budget");
  const std::vector<kit::App> apps = apps::suite();
  const kit::App& app = *std::ranges::find(apps, call.run_words[0], &kit::App::name);
  Trials trials(call);
  const Tuning tuning = tune(knobs_of(app, *call.request), budget,
                             [&](const Choice& choice) { return trials.measure(choice); });
  Json::Array tried;
  for (const Tuning::Trial& trial : tuning.trials)
    tried.push_back(Json::object({{"options", words_of(trial.choice)}, {"costs", trial.costs}}));
  return {.text = text_of(call, tuning, trials),
          .json = Json::object({{"app", app.name},
                                {"for", call.settings.text("for")},
                                {"options", words_of(tuning.best)},
                                {"cost", tuning.cost},
                                {"default_cost", tuning.default_cost},
                                {"finished", tuning.finished},
                                {"trials", tried}})};
}

}  // namespace

Command tune_command() {
  using Type = kit::Option::Type;
  return {.name = "tune",
          .summary = "Find the options with which an app is quickest, or takes least energy",
          .options = {{.name = "budget",
                       .type = Type::real,
                       .help = "Seconds for the whole search",
                       .preset = "30",
                       .range = kit::Range::above(0)},
                      {.name = "for",
                       .type = Type::text,
                       .help = "What is to be least",
                       .preset = "time",
                       .choices = {"time", "energy"}}},
          .takes_a_run = true,
          .footer =
              "The problem is described as for `tessera run`. What you set is not searched:\n"
              "  tessera tune heat --size 2048 --steps 200 --budget 20",
          .run = run};
}

}  // namespace tessera::lab
