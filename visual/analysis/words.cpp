#include "words.hpp"

#include <fmt/format.h>

#include <cmath>
#include <plot/plot.hpp>

#include "analysis.hpp"

namespace tessera::analysis {
namespace {

constexpr std::size_t longest_name = 48;  // In bytes.
constexpr std::size_t longest_note = 200;

struct CauseWords {
  const char* key;
  const char* title;
  const char* meaning;
};

constexpr std::array<CauseWords, causes.size()> cause_words{{
    {"dependencies", "Dependencies", "the remaining tasks waited for running ones"},
    {"imbalance", "Imbalance", "the work lay with other workers"},
    {"transfers", "Transfers", "data was on the way"},
    {"submission", "Slow submission", "the program had not yet submitted what could run"},
    {"overhead", "Runtime overhead", "a task was being handed over, or was too short to move"},
    {"messages", "Messages", "a task lacked only data from another rank"},
}};

std::string shortened(std::string_view text, std::size_t longest) {
  if (text.size() <= longest) return printable(text);
  const auto character_start = [&](std::size_t at) {
    const std::size_t earliest = at - 3;
    while (at > earliest && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80) --at;
    return at;
  };
  return printable(text.substr(0, character_start(longest / 2))) + "..." +
         printable(text.substr(character_start(text.size() - longest / 2 + 3)));
}

}  // namespace

const char* key(Cause cause) { return cause_words[static_cast<std::size_t>(cause)].key; }
const char* title(Cause cause) { return cause_words[static_cast<std::size_t>(cause)].title; }
const char* meaning(Cause cause) { return cause_words[static_cast<std::size_t>(cause)].meaning; }

const char* key(Remedy remedy) {
  static constexpr std::array keys{
      "none",           "larger_tiles",   "shorter_chain",     "priorities",
      "faster_kind",    "better_mapping", "split_long_tasks",  "fewer_transfers",
      "fewer_messages", "better_owners",  "faster_submission", "quicker_starts",
      "quicker_policy", "eager_policy",   "simulate"};
  static_assert(keys.size() == static_cast<std::size_t>(Remedy::simulate) + 1);
  return keys[static_cast<std::size_t>(remedy)];
}

const char* key(Trace::RunKind kind) {
  return std::array{"real", "simulated", "dry"}[static_cast<std::size_t>(kind)];
}

std::string duration(double seconds) { return plot::format(seconds, plot::Unit::seconds); }

std::string data_size(double bytes) { return plot::format(bytes, plot::Unit::bytes); }
std::string joules(double value) { return plot::format(value, plot::Unit::joules); }

std::string watts(double value) { return plot::format(value, plot::Unit::watts); }

std::string percent(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
}

std::string count(std::size_t number) { return fmt::to_string(fmt::group_digits(number)); }

std::string counted(std::size_t number, std::string_view noun) {
  return fmt::format("{} {}{}", count(number), noun, number == 1 ? "" : "s");
}

std::string label(std::string_view name) {
  return name.empty() ? "(no name)" : shortened(name, longest_name);
}

std::string note_label(std::string_view text) { return shortened(text, longest_note); }

std::vector<std::string> caveats(const Report& report) {
  std::vector<std::string> sentences;
  if (report.run_kind == Trace::RunKind::simulated) {
    sentences.emplace_back("This run was simulated, so its times are a model's.");
  }
  if (!report.has_times()) {
    sentences.emplace_back("This was a dry run: no kernel ran, so its times mean nothing.");
  }
  if (!report.complete) {
    sentences.emplace_back(
        "The trace was cut short. These figures cover what it holds, up to its last whole block.");
  }
  return sentences;
}

std::string value_of(const Counter& counter) {
  if (!std::isfinite(counter.value)) return fmt::to_string(counter.value);
  if (counter.name.ends_with("_seconds")) return duration(counter.value);
  return plot::format(
      counter.value, counter.name == "prediction_error" ? plot::Unit::fraction : plot::Unit::count);
}

std::string_view meaning(const Counter& counter) {
  if (counter.name == "policy_seconds") return "spent inside the policy, on all threads";
  if (counter.name == "prediction_error")
    return "how far the cost models were from the tasks' times";
  return "";
}

std::string mean_worker(const LostTime& lost) {
  return fmt::format("the {}{} worker", lost.workers == 1 ? "" : "average ", label(lost.kind));
}

std::string all_workers(const Report& report) {
  return counted(report.workers.size(), "worker") +
         (report.ranks.empty() ? "" : " of " + counted(report.ranks.size(), "rank"));
}

std::string all_messages(const Report& report) {
  std::size_t messages = 0;
  double bytes = 0;
  for (const Traffic& pair : report.traffic) {
    messages += pair.messages;
    bytes += pair.bytes;
  }
  return fmt::format("{} of {} in all", counted(messages, "message"), data_size(bytes));
}

std::string path_length(const Report& report) {
  std::string tasks = counted(report.path.size(), "task");
  if (report.ranks.empty()) return tasks;
  return fmt::format("{}, {} to another rank", tasks, counted(report.path_crossings, "time"));
}

std::string printable(std::string_view name) {
  const std::string quoted = fmt::format("{:?}", name);
  std::string text;
  // Without the quotes around it, one inside needs no backslash.
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && quoted[++i] != '"') text += '\\';
    text += quoted[i];
  }
  return text;
}

std::string energy_summary(const Energy& energy) {
  std::string notes;
  for (const std::string& note : energy.notes) notes.append("; ").append(note_label(note));
  if (!energy.joules) return fmt::format("not measured{}", notes);
  return fmt::format("{} {} for {}; mean {}{}; energy-delay product {} J s{}",
                     joules(*energy.joules), energy.basis(), note_label(energy.covers()),
                     watts(energy.mean_watts()),
                     energy.peak_watts ? ", peak " + watts(*energy.peak_watts) : "",
                     plot::format(energy.energy_delay(), plot::Unit::count), notes);
}

std::vector<std::string> energy_of_devices(const Energy& energy) {
  constexpr std::size_t most = 8;
  std::vector<std::string> devices;
  for (const auto& [counter, drawn, peak] : energy.parts) {
    if (!counter.in_total) continue;
    devices.push_back(fmt::format("{}: {}, mean {}, peak {}", label(counter.name), joules(drawn),
                                  watts(drawn / energy.seconds), watts(peak)));
  }
  if (devices.size() > most || (devices.size() == 1 && energy.joules)) devices.clear();
  return devices;
}

std::string energy_of_tasks(const Report& report) {
  return fmt::format(
      "{} tasks a joule. By their share of the workers' time, tasks drew {}, and the time "
      "without one {}.",
      plot::format(static_cast<double>(report.tasks) / *report.energy.joules, plot::Unit::count),
      joules(*report.energy.joules - report.idle_joules), joules(report.idle_joules));
}

std::vector<std::vector<std::string>> energy_rows(const Energy& energy, std::size_t most) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [counter, drawn, peak] : energy.parts) {
    if (rows.size() == most) break;
    rows.push_back({label(counter.name), joules(drawn), watts(drawn / energy.seconds), watts(peak),
                    label(counter.source),
                    note_label(counter.covers) + (counter.in_total ? "" : " (not added)")});
  }
  return rows;
}

}  // namespace tessera::analysis
