// Shares each counter's joules out among kernels. See docs/energy.md.
#include <algorithm>
#include <map>

#include "parts.hpp"

namespace tessera::analysis {
namespace {

using Time = Trace::Time;

/// A counter, and how long its workers ran tasks between each two of its samples.
struct Account {
  const EnergySeries* series;
  std::vector<double> running;

  /// Calls `visit(interval, nanoseconds)` for each interval that the time reaches into.
  void each_part(Time from, Time to, const auto& visit) const {
    const auto& samples = series->samples;
    const auto after = std::ranges::upper_bound(samples, from, {}, &EnergySeries::Sample::time);
    for (auto end = static_cast<std::size_t>(std::max<std::ptrdiff_t>(after - samples.begin(), 1));
         end < samples.size() && samples[end - 1].time < to; ++end) {
      const Time length = std::min(to, samples[end].time) - std::max(from, samples[end - 1].time);
      visit(end - 1, static_cast<double>(length));
    }
  }

  /// Every worker has an equal share of each moment. Tasks on several streams split their worker's.
  [[nodiscard]] double joules_a_nanosecond(std::size_t interval) const {
    const EnergySeries::Sample& first = series->samples[interval];
    const EnergySeries::Sample& second = series->samples[interval + 1];
    const double all = static_cast<double>(second.time - first.time) *
                       static_cast<double>(series->counter.workers.size());
    return (second.joules - first.joules) / std::max(all, running[interval]);
  }
};

}  // namespace

void attribute_energy(const Trace& trace, const Survey& survey, Report& report) {
  report.energy = trace.energy().between(survey.start, survey.start + survey.makespan);
  if (!report.energy.joules) return;
  const std::vector<Worker>& workers = trace.machine().workers;
  std::vector<Account> accounts;
  std::vector<std::vector<std::size_t>> accounts_of(workers.size());
  for (const EnergySeries& series : trace.energy().series) {
    if (!series.counter.in_total) continue;
    for (const int worker : series.counter.workers) accounts_of[worker].push_back(accounts.size());
    accounts.push_back({&series, std::vector<double>(series.samples.size())});
  }
  const auto each_share = [&](const auto& visit) {
    for (Trace::Node id = 0; id < trace.task_count(); ++id) {
      const Trace::Task task = trace.task(id);
      if (task.outcome == Trace::Outcome::cancelled) continue;
      each_stretch(task, trace.pauses(id), [&](Time from, Time to) {
        for (const std::size_t index : accounts_of[task.worker]) {
          accounts[index].each_part(from, to, [&](std::size_t interval, double time) {
            visit(task, accounts[index], interval, time);
          });
        }
      });
    }
  };
  each_share([](const Trace::Task& /*task*/, Account& account, std::size_t interval, double time) {
    account.running[interval] += time;
  });
  std::map<std::pair<std::uint32_t, int>, double> joules;
  each_share([&](const Trace::Task& task, Account& account, std::size_t interval, double time) {
    joules[{task.name, workers[task.worker].type().index}] +=
        time * account.joules_a_nanosecond(interval);
  });
  double left = *report.energy.joules;
  for (KernelStatistics& kernel : report.kernels) {
    kernel.joules = joules[{kernel.name_index, kernel.kind_index}];
    left -= kernel.joules;
  }
  report.idle_joules = std::max(left, 0.0);
}

}  // namespace tessera::analysis
