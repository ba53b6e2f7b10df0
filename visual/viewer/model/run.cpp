#include "model/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "words.hpp"

namespace tessera::viewer {

Run::Run(const std::string& path)
    : name(analysis::label(path.substr(path.rfind('/') + 1))),
      trace(path),
      lanes(trace),
      names_by_work(trace.name_count()),
      colour_of_name(trace.name_count()) {
  constexpr Node sample_size = 100'000;
  const Node stride = trace.task_count() / sample_size | 1U;
  std::vector<double> work(trace.name_count());
  for (Node task = 0; task < trace.task_count(); task += stride) {
    work[trace.task(task).name] += static_cast<double>(trace.own_time(task));
  }
  std::iota(names_by_work.begin(), names_by_work.end(), 0);
  std::ranges::sort(names_by_work, {}, [&](std::uint32_t id) { return std::pair(-work[id], id); });
  std::uint32_t colour = 0;
  for (const std::uint32_t next : names_by_work) colour_of_name[next] = colour++;
}

const analysis::TaskIndex* Run::index() {
  return index_.get("", [this] { return analysis::TaskIndex(trace); });
}

const Cells* Run::cells() {
  return cells_.get("", [this] { return Cells(trace); });
}

const Run::Findings* Run::findings() {
  return findings_.get("", [this] {
    Findings found{analysis::analyse(trace), std::vector<bool>(trace.task_count())};
    for (const Node task : found.report.path) found.on_path[task] = true;
    return found;
  });
}

const Run::Steps* Run::steps() {
  return steps_.get("", [this] {
    Steps found{analysis::steps(trace), 0};
    for (const std::uint32_t step : found.of_task) found.last = std::max(found.last, step);
    return found;
  });
}

const analysis::Curves* Run::curves() {
  constexpr std::size_t points = 400;
  const analysis::TaskIndex* tasks = index();
  if (tasks == nullptr) return nullptr;
  return curves_.get("", [tasks] { return analysis::curves(*tasks, points); });
}

std::optional<std::uint32_t> Run::colour_of(std::string_view task_name) const {
  for (std::size_t i = 0; i < std::min<std::size_t>(names_by_work.size(), 500); ++i) {
    if (trace.name(names_by_work[i]) == task_name) return colour_of_name[names_by_work[i]];
  }
  return std::nullopt;
}

std::string Run::task_label(Node task) const {
  return fmt::format("{} #{}", analysis::label(trace.name(trace.task(task).name)), task);
}

std::string Run::warning() const {
  std::string words = has_times() ? "" : "Dry run: times mean nothing.";
  if (trace.run_kind() == Trace::RunKind::simulated) words = "Simulated.";
  if (!trace.complete()) words += words.empty() ? "This trace was cut short." : " Cut short.";
  return words;
}

void align(const Run& first, Run& second) {
  second.offset = first.lanes.begin() - second.lanes.begin();
  std::unordered_map<std::string_view, std::uint32_t> colours;
  for (const std::uint32_t name : first.names_by_work) {
    colours[first.trace.name(name)] = first.colour_of_name[name];
  }
  for (const std::uint32_t name : second.names_by_work) {
    const auto known = colours.try_emplace(second.trace.name(name), colours.size()).first;
    second.colour_of_name[name] = known->second;
  }
  second.names_of_its_own = colours.size() - first.names_by_work.size();
}

std::string duration(Time nanoseconds) {
  return analysis::duration(static_cast<double>(nanoseconds) / 1e9);
}

}  // namespace tessera::viewer
