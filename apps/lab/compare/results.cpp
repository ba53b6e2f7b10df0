#include "results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <words.hpp>

namespace tessera::lab::compare {
namespace {

// Two schedules of one length may add up their times in different orders.
constexpr double rounding = 1e-9;

double mean_of(std::span<const double> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample;
  return sum / static_cast<double>(samples.size());
}

/// Of two estimates from separate runs, to first order.
Estimate ratio(const Estimate& above, const Estimate& below) {
  Estimate result{above.mean / below.mean};
  if (above.margin && below.margin) {
    result.margin = std::hypot(*above.margin, result.mean * *below.margin) / below.mean;
  }
  return result;
}

Row row_of(const Study& study, std::size_t index) {
  const Cell& cell = study.plan().cells[index];
  Row row{.cell = &cell};
  std::map<std::string, std::vector<double>> samples;
  const auto& runs = study.runs();
  for (auto run = runs.lower_bound({index}); run != runs.end() && run->first.cell == index; ++run) {
    const Figures& figures = run->second;
    for (const auto& [key, value] : figures) samples[key].push_back(value);
    if (figures.contains("sequential") && figures.at("time") > 0) {
      samples["speedup"].push_back(figures.at("sequential") / figures.at("time"));
    }
  }
  for (const auto& [key, values] : samples) {
    Estimate& figure = row.figures[key] = estimate(values, study.request().confidence);
    if (cell.exact && key != "policy_seconds") figure.margin = 0;
  }
  row.times = samples["time"];
  return row;
}

bool same_problem(const Case& a, const Case& b) {
  return a.subject == b.subject && a.problem == b.problem;
}

/// `cases` are those of one problem.
void relate_real_runs(std::span<CaseResult> cases) {
  const Estimate* one_core = nullptr;
  for (const CaseResult& result : cases) {
    if (result.one->simulated || result.one->cpus != "1" || result.one->devices != "none") continue;
    for (const Row& row : result.rows) {
      const Estimate* time = row.find("time");
      if (time != nullptr && (one_core == nullptr || time->mean < one_core->mean)) one_core = time;
    }
  }
  const CaseResult* real = nullptr;  // A machine as recorded comes straight after the real one.
  for (CaseResult& result : cases) {
    if (!result.one->simulated) real = &result;
    for (Row& row : result.rows) {
      const Estimate* time = row.find("time");
      if (time == nullptr || time->mean <= 0 || real == nullptr) continue;
      if (real == &result && one_core != nullptr) {
        row.figures["speedup"] = time == one_core ? Estimate{1, 0} : ratio(*one_core, *time);
      }
      if (result.one->platform != recorded_platform) continue;
      for (const Row& twin : real->rows) {
        if (twin.cell->name() != row.cell->name() || twin.find("time") == nullptr) continue;
        (row.figures["simulation_error"] = ratio(*time, *twin.find("time"))).mean -= 1;
      }
    }
  }
}

void add_efficiency(CaseResult& result) {
  for (const Row& row : result.rows) {
    for (const auto& [key, count] :
         {std::pair{"workers", &result.workers}, {"devices", &result.devices}}) {
      if (const Estimate* seen = row.find(key))
        *count = std::max(*count, static_cast<int>(std::lround(seen->mean)));
    }
  }
  if (result.workers == 0 && !result.one->cpus.empty())
    result.workers = std::stoi(result.one->cpus);
  // A device is worth many cores, so a speed-up for each worker would mean nothing.
  if (result.workers == 0 || result.devices > 0) return;
  for (Row& row : result.rows) {
    if (const Estimate* speedup = row.find("speedup")) {
      row.figures["efficiency"] = ratio(*speedup, {static_cast<double>(result.workers), 0});
    }
  }
}

std::vector<Standing> standings_of(const std::vector<CaseResult>& cases) {
  std::vector<Standing> standings;
  for (const CaseResult& result : cases) {
    if (result.rows.size() < 2) continue;
    for (const Row& row : result.rows) {
      auto found = std::ranges::find(standings, row.cell->name(), &Standing::name);
      Standing& standing =
          found != standings.end() ? *found : standings.emplace_back(Standing{row.cell->name()});
      const Estimate* excess = row.find("excess");
      ++(excess != nullptr ? standing.cases : standing.failed);
      if (excess == nullptr) continue;
      standing.best_or_tied += row.verdict == Verdict::best || row.verdict == Verdict::tie ? 1 : 0;
      standing.mean_excess += std::log1p(excess->mean);
      standing.worst_excess = std::max(standing.worst_excess, excess->mean);
    }
  }
  for (Standing& standing : standings) {
    standing.mean_excess = std::expm1(standing.mean_excess / std::max(standing.cases, 1));
  }
  std::ranges::stable_sort(
      standings, {}, [](const Standing& one) { return std::pair(one.failed, one.mean_excess); });
  const auto in_several = [](const Standing& one) { return one.cases + one.failed > 1; };
  if (std::ranges::none_of(standings, in_several)) standings.clear();
  return standings;
}

}  // namespace

Estimate estimate(std::span<const double> samples, double confidence) {
  Estimate result{mean_of(samples)};
  if (samples.size() < 2) return result;
  if (std::ranges::count(samples, samples[0]) == std::ssize(samples)) return {samples[0], 0};
  const auto count = static_cast<double>(samples.size());
  double squares = 0;
  for (const double sample : samples) squares += (sample - result.mean) * (sample - result.mean);
  const double t = quantile(boost::math::students_t(count - 1), (1 + confidence) / 2);
  result.margin = t * std::sqrt(squares / (count - 1) / count);
  return result;
}

void judge(std::vector<Row>& rows, double confidence) {
  std::vector<Row*> timed;
  for (Row& row : rows) {
    if (!row.times.empty()) timed.push_back(&row);
  }
  if (timed.empty()) return;
  Row& best =
      **std::ranges::min_element(timed, {}, [](const Row* row) { return mean_of(row->times); });
  const double best_time = mean_of(best.times);
  best.verdict = timed.size() > 1 ? Verdict::best : Verdict::alone;
  best.figures["excess"] = {0, 0};
  // Among many equals, one would look slower by chance, and Bonferroni's correction allows for
  // that. The same runs have chosen the quickest, so any pair could have been the one that is
  // tested.
  const auto pairs = static_cast<double>(timed.size() * (timed.size() - 1)) / 2;
  for (Row* row : timed) {
    if (row == &best) continue;
    // Runs of one repeat share their graph, their noise and their moment, so those cancel out.
    std::vector<double> differences(std::max(row->times.size(), best.times.size()));
    for (std::size_t i = 0; i < differences.size(); ++i) {
      differences[i] = row->times[i % row->times.size()] - best.times[i % best.times.size()];
    }
    Estimate gap = estimate(differences, 1 - (1 - confidence) / pairs);
    if (row->cell->exact && best.cell->exact) gap.margin = 0;
    row->figures["excess"] = best_time > 0 ? ratio(gap, {best_time, 0}) : Estimate{};
    if (gap.margin && gap.mean - *gap.margin > rounding * best_time) {
      row->verdict = Verdict::slower;
    } else {
      best.verdict = row->verdict = gap.margin ? Verdict::tie : Verdict::unsure;
    }
  }
}

const char* name_of(Verdict verdict) {
  return std::array{"best", "tie", "slower", "alone", "unsure", "failed"}.at(
      static_cast<int>(verdict));
}

const Estimate* Row::find(const std::string& key) const {
  const auto found = figures.find(key);
  return found == figures.end() ? nullptr : &found->second;
}

std::string CaseResult::machine() const {
  std::string name = one->machine_name();
  if (workers == 0)
    return one->workers.empty()
               ? name
               : name + ", " + analysis::counted(std::stoi(one->workers), "worker");
  if (devices == 0)
    return name + ", " +
           analysis::counted(workers, one->simulated && one->platform.empty() ? "worker" : "core");
  return fmt::format("{}, {} and {}", name, analysis::counted(workers - devices, "core"),
                     analysis::counted(devices, "device"));
}

plot::Unit CaseResult::unit_of(const Metric& metric) const {
  return metric.key == std::string_view("time") && !one->in_seconds ? plot::Unit::count
                                                                    : metric.unit;
}

Results::Results(const Study& study, const Failures& failures) {
  const Plan& plan = study.plan();
  for (const Case& one : plan.cases) cases.push_back({&one});
  for (std::size_t index = 0; index < plan.cells.size(); ++index) {
    const Cell& cell = plan.cells[index];
    // The runs that a failing cell did finish are no fair sample.
    cases[cell.case_index].rows.push_back(failures.contains(index)
                                              ? Row{.cell = &cell, .failure = failures.at(index)}
                                              : row_of(study, index));
  }
  for (auto first = cases.begin(); first != cases.end();) {
    const auto end = std::find_if(first, cases.end(), [&](const CaseResult& other) {
      return !same_problem(*first->one, *other.one);
    });
    relate_real_runs({first, end});
    first = end;
  }
  for (CaseResult& result : cases) {
    judge(result.rows, study.request().confidence);
    add_efficiency(result);
  }
  standings = standings_of(cases);
}

}  // namespace tessera::lab::compare
