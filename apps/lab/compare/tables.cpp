#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <analysis.hpp>
#include <cmath>
#include <set>
#include <visual/export/text.hpp>

#include "show.hpp"

namespace tessera::lab::compare {
namespace {

using Table = std::vector<Words>;

const Words cell_columns{"scheduler", "simulated", "machine", "workers", "devices", "unit"};
const Words summary_columns{"runs", "verdict"};
const Words run_columns{"traced", "repeat", "seed"};
const Words run_figures{"time",       "traced_time",    "tasks",           "lower_bound",
                        "over_bound", "joules",         "peak_watts",      "bytes_moved",
                        "steals",     "policy_seconds", "prediction_error"};

std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

/// The policies' own counters.
std::set<std::string> counters_of(const std::vector<Row>& rows) {
  std::set<std::string> keys;
  for (const Row& row : rows) {
    for (const auto& [key, figure] : row.figures) {
      if (key.starts_with(counter_mark)) keys.insert(key);
    }
  }
  return keys;
}

std::string case_table(const CaseResult& result) {
  Table table{{""}};
  for (const Row& row : result.rows) table.push_back({analysis::printable(row.cell->name())});
  const auto add_column = [&](std::string_view heading, const std::string& key, const auto& show) {
    table[0].emplace_back(heading);
    for (std::size_t i = 0; i < result.rows.size(); ++i) {
      const Estimate* figure = result.rows[i].find(key);
      table[i + 1].push_back(figure != nullptr ? show(*figure) : "");
    }
  };
  const auto in_unit = [](plot::Unit unit) {
    return [unit](const Estimate& figure) {
      return unit == plot::Unit::fraction ? fmt::format("{:.1f}%", 100 * figure.mean)
                                          : plot::format(figure.mean, unit);
    };
  };
  for (const Metric& metric : metrics) {
    const auto shows_something = [&](const Row& row) {
      return row.find(metric.key) && row.find(metric.key)->mean != 0;
    };
    const bool always = &metric == metrics.data() || metric.key == std::string_view("over_bound");
    if (!always && std::ranges::none_of(result.rows, shows_something)) continue;
    add_column(metric.heading, metric.key, in_unit(result.unit_of(metric)));
    if (&metric != metrics.data()) continue;
    add_column("±", "time", [](const Estimate& time) {
      return time.margin > 0 ? fmt::format("{:.1f}%", 100 * *time.margin / time.mean) : "";
    });
    table[0].emplace_back("verdict");
    for (std::size_t i = 0; i < result.rows.size(); ++i)
      table[i + 1].push_back(standing_in_case(result.rows[i]));
    add_column("against real", "simulation_error",
               [](const Estimate& error) { return signed_percent(error.mean); });
  }
  return aligned(table);
}

/// Below the table, since each policy has others.
std::string own_counters(const CaseResult& result) {
  std::string text;
  for (const Row& row : result.rows) {
    Words counters;
    for (const auto& [key, figure] : row.figures) {
      if (!key.starts_with(counter_mark) || figure.mean == 0) continue;
      const plot::Unit unit = key.ends_with("_seconds") ? plot::Unit::seconds : plot::Unit::count;
      counters.push_back(key.substr(counter_mark.size()) + " " + plot::format(figure.mean, unit));
    }
    if (counters.empty()) continue;
    text += fmt::format("  ({}: {})\n", analysis::printable(row.cell->name()),
                        fmt::join(counters, ", "));
  }
  return text;
}

/// What the joules of a case cover, which depends on the machine and on the devices that ran.
std::string energy_note(const CaseResult& result) {
  Words bases;
  for (const Row& row : result.rows) {
    for (const auto& [key, figure] : row.figures) {
      if (key.starts_with(energy_mark))
        index_in(bases, analysis::printable(key.substr(energy_mark.size())));
    }
  }
  return bases.empty() ? "" : fmt::format("  (energy: {})\n", fmt::join(bases, "; or "));
}

const char* remark_on(const CaseResult& result) {
  if (result.one->reference) return ", as the base of speed-ups";
  const auto is_modelled = [](const Row& row) { return row.find("modelled") != nullptr; };
  return std::ranges::any_of(result.rows, is_modelled)
             ? " (kernel times are modelled, not measured)"
             : "";
}

std::string standings_table(const std::vector<Standing>& standings) {
  Table table{{"", "mean excess", "worst", "best or tied", "failed"}};
  for (const Standing& one : standings) {
    const bool ran = one.cases > 0;
    table.push_back({analysis::printable(one.name), ran ? signed_percent(one.mean_excess) : "",
                     ran ? signed_percent(one.worst_excess) : "",
                     fmt::format("{} of {}", one.best_or_tied, one.cases + one.failed),
                     one.failed > 0 ? std::to_string(one.failed) : ""});
  }
  return aligned(table);
}

Words summary_figures() {
  Words keys{"excess"};
  for (const Metric& metric : metrics) keys.emplace_back(metric.key);
  keys.insert(keys.end(), {"lower_bound", "simulation_error"});
  return keys;
}

/// In either file, so that a setting has one heading in both.
bool is_a_column(const std::string& name) {
  const Words others{"subject", "failure"};
  return std::ranges::any_of(
      std::array{cell_columns, summary_columns, summary_figures(), run_columns, run_figures,
                 others},
      [&](const Words& columns) { return std::ranges::count(columns, name) > 0; });
}

/// Writes lines that begin with the columns that say which cell they are about.
class Csv {
 public:
  Csv(const Study& study, const Words& more_headings) {
    for (const Request::Sweep& sweep : study.request().sweeps) settings_.push_back(sweep.name);
    settings_.emplace_back("variant");
    text_ = "subject";
    for (const std::string& name : settings_) add(is_a_column(name) ? "set_" + name : name);
    for (const std::string& name : cell_columns) add(name);
    for (const std::string& name : more_headings) add(name);
  }

  void begin_line(const CaseResult& result, const Cell& cell) {
    text_ += '\n' + exports::csv_field(result.one->subject);
    for (const std::string& name : settings_) {
      std::string value;
      for (const Settings& settings : {result.one->problem, cell.method}) {
        const auto found = std::ranges::find(settings, name, &Setting::name);
        if (found != settings.end()) value = found->value;
      }
      add(value);
    }
    add(cell.policy);
    add(result.one->simulated ? 1 : 0);
    add(result.one->machine_name());
    add(result.workers > 0 ? std::optional<double>(result.workers) : std::nullopt);
    add(result.devices);
    add(result.one->in_seconds ? "seconds" : "graph");
  }
  void add(const std::string& text) {
    text_ += "," + (is_bare(text) ? text : exports::csv_field(text));
  }
  void add(std::optional<double> number) {
    text_ += number ? fmt::format(",{:.12g}", *number) : ",";
  }
  [[nodiscard]] std::string finish() const { return text_ + '\n'; }

 private:
  static bool is_bare(const std::string& text) {
    return std::ranges::all_of(
        text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
  }

  Words settings_;
  std::string text_;
};

Words with_counters(Words keys, const Results& results) {
  std::set<std::string> counters;
  for (const CaseResult& result : results.cases) counters.merge(counters_of(result.rows));
  keys.insert(keys.end(), counters.begin(), counters.end());
  return keys;
}

std::optional<double> bound_of(const Estimate* figure, int side) {
  if (figure == nullptr || (side != 0 && !figure->margin)) return std::nullopt;
  return figure->mean + side * figure->margin.value_or(0);
}

}  // namespace

std::string aligned(const Table& table) {
  std::vector<std::size_t> widths(table[0].size());
  for (std::size_t column = 0; column < widths.size(); ++column) {
    for (const Words& line : table) {
      if (&line == table.data() || line[column].empty()) continue;
      widths[column] =
          std::max({widths[column], width_of(line[column]), width_of(table[0][column])});
    }
  }
  std::string text;
  for (const Words& line : table) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string room(widths[column] - width_of(line[column]), ' ');
      text += "  " + (column == 0 ? line[column] + room : room + line[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string method_note(const Study& study) {
  const Request& request = study.request();
  if (std::ranges::all_of(study.plan().cells, &Cell::exact)) return "";
  if (request.repeats == 1) return "With one run each, differences cannot be told from noise.\n";
  std::string note = fmt::format(
      "Times that vary are means of {} interleaved runs, ± their {:g}% confidence interval.\n"
      "A tie is a difference from the quickest that is inside the noise.\n",
      request.repeats, 100 * request.confidence);
  if (request.is_survey()) {
    note = fmt::format(
        "Times are means of {} interleaved runs. A ratio is a time over the first of its line;\n"
        "~ marks one that may be noise, at {:g}% confidence.\n",
        request.repeats, 100 * request.confidence);
  }
  if (study.plan().has_real_runs()) {
    note += request.costs == "cold" ? "Real runs started with no cost models.\n"
                                    : "Real runs all started from the same cost models.\n";
  }
  return note;
}

std::string signed_percent(double fraction) { return fmt::format("{:+.1f}%", 100 * fraction); }

std::string standing_in_case(const Row& row) {
  if (row.verdict == Verdict::alone) return "";
  if (row.verdict != Verdict::slower) return name_of(row.verdict);
  const double excess = row.find("excess")->mean;
  return excess < 0.0005 ? "<0.1%" : signed_percent(excess);
}

std::string case_tables(const Results& results, std::size_t most_cases) {
  std::string text;
  for (const CaseResult& result :
       std::span(results.cases).first(std::min(most_cases, results.cases.size()))) {
    text += fmt::format("{}: {}{}\n{}\n", analysis::printable(result.one->problem_name()),
                        analysis::printable(result.machine()), remark_on(result),
                        case_table(result) + own_counters(result) + energy_note(result));
  }
  if (results.cases.size() > most_cases) {
    text += fmt::format("table.txt has {} more cases.\n\n", results.cases.size() - most_cases);
  }
  if (!results.standings.empty()) {
    text += "Over all cases, against the quickest of each\n" + standings_table(results.standings) +
            "\n";
  }
  return text;
}

std::string summary_csv(const Study& study, const Results& results) {
  const Words keys = with_counters(summary_figures(), results);
  Words headings = summary_columns;
  for (const std::string& key : keys)
    headings.insert(headings.end(), {key, key + "_low", key + "_high"});
  headings.emplace_back("failure");
  Csv csv(study, headings);
  for (const CaseResult& result : results.cases) {
    for (const Row& row : result.rows) {
      csv.begin_line(result, *row.cell);
      csv.add(static_cast<double>(row.times.size()));
      csv.add(name_of(row.verdict));
      for (const std::string& key : keys) {
        for (const int side : {0, -1, 1}) csv.add(bound_of(row.find(key), side));
      }
      csv.add(row.failure);
    }
  }
  return csv.finish();
}

std::string runs_csv(const Study& study, const Results& results) {
  const Words keys = with_counters(run_figures, results);
  Words headings = run_columns;
  headings.insert(headings.end(), keys.begin(), keys.end());
  Csv csv(study, headings);
  for (const auto& [trial, figures] : study.runs()) {
    const Cell& cell = study.plan().cells[trial.cell];
    csv.begin_line(results.cases[cell.case_index], cell);
    csv.add(trial.traced ? 1 : 0);
    csv.add(trial.repeat);
    csv.add(static_cast<double>(seed_of(study.request(), trial.repeat)));
    for (const std::string& key : keys) {
      csv.add(figures.contains(key) ? std::optional(figures.at(key)) : std::nullopt);
    }
  }
  return csv.finish();
}

Json as_json(const Results& results) {
  Json::Array rows;
  for (const CaseResult& result : results.cases) {
    for (const Row& row : result.rows) {
      Json settings = Json::object({});
      for (const Settings& some : {result.one->problem, row.cell->method}) {
        for (const Setting& setting : some) settings.set(setting.name, setting.value);
      }
      Json object = Json::object({{"subject", result.one->subject},
                                  {"settings", settings},
                                  {"scheduler", row.cell->policy},
                                  {"simulated", result.one->simulated},
                                  {"machine", result.one->machine_name()},
                                  {"workers", result.workers},
                                  {"devices", result.devices},
                                  {"runs", row.times.size()},
                                  {"verdict", name_of(row.verdict)}});
      for (const auto& [key, figure] : row.figures) {
        if (key == "workers" || key == "devices") continue;
        object.set(key, Json::object({{"mean", figure.mean},
                                      {"low", bound_of(&figure, -1)},
                                      {"high", bound_of(&figure, 1)}}));
      }
      if (!row.failure.empty()) object.set("failure", row.failure);
      rows.push_back(std::move(object));
    }
  }
  Json::Array overall;
  for (const Standing& one : results.standings) {
    overall.push_back(Json::object({{"name", one.name},
                                    {"cases", one.cases},
                                    {"failed", one.failed},
                                    {"best_or_tied", one.best_or_tied},
                                    {"mean_excess", one.mean_excess},
                                    {"worst_excess", one.worst_excess}}));
  }
  return Json::object({{"rows", rows}, {"overall", overall}});
}

}  // namespace tessera::lab::compare
