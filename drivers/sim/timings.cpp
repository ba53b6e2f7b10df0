#include "timings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <random>
#include <tessera/system.hpp>

#include "regression.hpp"

namespace tessera::sim {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

using Point = const Platform::KernelTime*;

/// A point of size 0 stands for every size that has none of its own.
double seconds_at(const std::vector<Point>& points, double bytes) {
  for (const double size : {bytes, 0.0}) {
    const auto exact = std::ranges::find(points, size, &Platform::KernelTime::bytes);
    if (exact != points.end()) return (*exact)->seconds;
  }
  std::vector<detail::Timing> known;
  known.reserve(points.size());
  for (const Point point : points) known.push_back({point->bytes, point->seconds});
  return detail::fit_time(std::move(known), bytes).value_or(unknown);
}

/// Log-normal factors with mean 1. The standard library's distributions differ between its makers.
std::vector<float> draw_noise(Id count, double deviation, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return (static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53; };
  const double variance = std::log1p(deviation * deviation);
  std::vector<float> factors(count);
  for (float& factor : factors) {
    const double radius = std::sqrt(-2 * variance * std::log(uniform()));
    factor = static_cast<float>(
        std::exp(radius * std::cos(2 * std::numbers::pi * uniform()) - variance / 2));
  }
  return factors;
}

}  // namespace

Timings::Timings(const Dag& dag, const Platform& platform, std::uint64_t seed, bool gaps)
    : dag_(dag),
      platform_(platform),
      gaps_(gaps),
      apart_(dag.graph.ranks > 1 && platform.ranks() > 1),
      facts_(dag.tasks) {
  platform.validate();
  const TaskGraph& graph = dag.graph;
  if (graph.workers() != 0 && graph.workers() != std::ssize(platform.workers)) {
    throw Error(
        fmt::format("the graph gives each task's cost on {} workers, so it cannot run on {}",
                    graph.workers(), platform.workers.size()));
  }
  if (apart_ && (graph.ranks != platform.ranks() || !platform.network)) {
    throw Error(fmt::format(
        "the graph is on {} ranks, so it needs one rank, or as many with a network. Platform '{}' "
        "has {}{}",
        graph.ranks, platform.name, platform.ranks(), platform.network ? "" : " and no network"));
  }
  group_workers(platform);
  std::map<std::pair<Id, double>, Id> shapes;
  for (Id task = 0; task < dag.tasks; ++task) {
    const Id kernel = graph.tasks[task].kernel;
    const double bytes = dag.footprint(task);
    largest_footprint_ = std::max(largest_footprint_, bytes);
    if (kernel != none && graph.workers() == 0 && !platform.equal) {
      const auto [shape, is_new] = shapes.try_emplace({kernel, bytes}, shapes.size());
      if (is_new) add_shape(platform, graph.names[kernel], bytes);
      facts_[task].shape = shape->second;
    }
    place(task, platform);
  }
  if (platform.noise > 0) noise_ = draw_noise(dag.tasks, platform.noise, seed);
}

void Timings::group_workers(const Platform& platform) {
  for (const WorkerInfo& worker : platform.workers) {
    const std::size_t bytes = platform.memories[worker.memory].bytes;
    const Group own{static_cast<int>(groups_.size()),
                    worker.kind,
                    worker.bits(),
                    platform.type_of(worker.index),
                    worker.speed,
                    worker.kind == cpu || bytes == 0 ? infinity : static_cast<double>(bytes),
                    worker.kind == cpu ? 1 : worker.streams,
                    0};
    auto group = std::ranges::find_if(groups_, [&](const Group& other) {
      return dag_.graph.workers() == 0 && other.bits == own.bits && other.speed == own.speed &&
             other.room == own.room && other.streams == own.streams && other.type == own.type;
    });
    if (group == groups_.end()) group = groups_.insert(group, own);
    ++group->workers;
    group_of_.push_back(group->index);
  }
}

void Timings::add_shape(const Platform& platform, std::string_view kernel, double bytes) {
  for (const Group& group : groups_) {
    std::vector<Point> points;
    for (const Platform::KernelTime& time : platform.times)
      if (time.kernel == kernel && time.type == group.type) points.push_back(&time);
    if (points.empty()) {
      times_.push_back({unknown, 0});
      continue;
    }
    const Point nearest = std::ranges::min(points, {}, [&](Point point) {
      return std::abs(std::log((point->bytes + 1) / (bytes + 1)));
    });
    times_.push_back({seconds_at(points, bytes), nearest->share});
  }
}

void Timings::place(Id task, const Platform& platform) {
  const TaskGraph& graph = dag_.graph;
  const TaskGraph::Task& given = graph.tasks[task];
  Facts& facts = facts_[task];
  if (facts.shape == none && graph.workers() == 0 && !given.cost) {
    throw Error(
        fmt::format("task '{}' has no cost of its own, as after a dry run. Name a platform "
                    "that has its kernel's time",
                    graph.name_of(task)));
  }
  if (given.worker >= std::ssize(group_of_)) {
    throw Error(fmt::format("task '{}' is tied to worker {}, but the platform has only {}",
                            graph.name_of(task), given.worker, group_of_.size()));
  }
  facts.kinds = given.kinds;
  if (given.kinds == 0 && facts.shape != none) {
    for (const Group& group : groups_)
      if (share(task, group) > 0) facts.kinds |= group.kind.bit();
    if (facts.kinds == 0) refuse_untimed(task, groups_.front());
  } else if (given.kinds == 0) {
    facts.kinds = graph.workers() != 0 ? ~0U : CpuBackend::kind.bit();
  }
  // Equal workers stand for whatever ran a recorded task, and any core for a type that is absent.
  // Only a core can wait for children.
  const bool for_cores = (facts.kinds & ~core_bits) == 0;
  const auto is_wanted = [&](const Group& group) { return (facts.kinds & group.bits) != 0; };
  if ((platform.equal && graph.recorded) ||
      (for_cores ? std::ranges::none_of(groups_, is_wanted) : !dag_.children[task].empty()))
    facts.kinds = CpuBackend::kind.bit();

  bool anywhere = false;
  const Group* untimed = nullptr;
  for (const Group& group : groups_) {
    if (!allowed(task, group)) continue;
    if (timed(task, group)) {
      anywhere = true;
    } else {
      untimed = &group;
    }
    facts.on_device |= group.kind != cpu;
  }
  if (untimed != nullptr && !(gaps_ && anywhere)) refuse_untimed(task, *untimed);
  if (!anywhere) {
    throw Error(
        fmt::format("no worker of platform '{}' can run task '{}': none is of its kind and "
                    "has room for its {}",
                    platform.name, graph.name_of(task), format_bytes(dag_.footprint(task))));
  }
  facts.any_cpu =
      !facts.on_device && given.worker < 0 && (facts.kinds & CpuBackend::kind.bit()) != 0;
}

void Timings::refuse_untimed(Id task, const Group& group) const {
  throw Error(fmt::format(
      "platform '{}' has no time for kernel '{}' on {} at {} bytes. Add one near that size, or "
      "take it from the trace or the cost models of a run that has it: `tessera simulate --times "
      "FILE` does so, and --save-platform keeps the result",
      platform_.name, dag_.graph.names[dag_.graph.tasks[task].kernel], group.type,
      dag_.footprint(task)));
}

double Timings::predicted(Id task, const Group& group) const {
  const TaskGraph& graph = dag_.graph;
  if (const Id shape = facts_[task].shape; shape != none)
    return times_[shape * groups_.size() + group.index].seconds * graph.tasks[task].work;
  if (!graph.worker_costs.empty()) return graph.worker_costs[task * groups_.size() + group.index];
  return *graph.tasks[task].cost / group.speed;
}

double Timings::actual(Id task, const Group& group) const {
  const bool surprises = facts_[task].shape != none && group.kind == cpu;
  return predicted(task, group) * (surprises ? dag_.graph.tasks[task].surprise : 1) *
         (noise_.empty() ? 1 : noise_[task]);
}

double Timings::share(Id task, const Group& group) const {
  const Id shape = facts_[task].shape;
  if (shape == none) return 1;
  const double given = times_[shape * groups_.size() + group.index].share;
  return given == 0 ? 0 : std::max(given, 1.0 / group.streams);
}

std::optional<double> Timings::sequential() const {
  std::optional<double> best;
  for (const Group& group : groups_) {
    if (group.kind != cpu) continue;
    double sum = 0;
    for (Id task = 0; task < dag_.tasks; ++task)
      sum += suits(task, group) ? actual(task, group) : unknown;
    if (!std::isnan(sum)) best = std::min(sum, best.value_or(sum));
  }
  return best;
}

double Timings::critical_path() const {
  std::vector<double> end(dag_.nodes, -1);
  const auto latest_before = [&](Id node) {
    double latest = 0;
    for (const Dag::Arc arc : dag_.predecessors[node]) latest = std::max(latest, end[arc.node]);
    return latest;
  };
  const auto start_of = [&](Id task) {
    for (const Dag::Arc arc : dag_.predecessors[task])
      if (end[arc.node] < 0) end[arc.node] = latest_before(arc.node);  // A join.
    return latest_before(task);
  };
  std::vector<double> span(dag_.tasks + 1);  // Of the longest chain in each scope.
  // Children have higher numbers than their parents, so their scopes are settled first.
  const auto settle = [&](Id scope) {
    for (const Id task : dag_.children[scope]) {
      double own = infinity;
      for (const Group& group : groups_)
        if (timed(task, group)) own = std::min(own, actual(task, group));
      end[task] =
          start_of(task) + std::max(own, span[task] + own * dag_.graph.tasks[task].after_children);
      span[scope] = std::max(span[scope], end[task]);
    }
  };
  for (Id scope = dag_.tasks; scope-- > 0;) settle(scope);
  settle(dag_.program());
  return span.back();
}

/// Give each group's time any price. No schedule pays less than each task's cheapest price, or more
/// than all workers' price for the makespan. Prices rise where too many tasks are cheapest, which
/// leads towards the best such bound, that of the linear program.
double Timings::work_bound() const {
  constexpr double most_steps = 1e7;
  const int rounds =
      groups_.size() == 1
          ? 1
          : static_cast<int>(std::clamp(
                most_steps / (static_cast<double>(groups_.size()) * (dag_.tasks + 1)), 6.0, 40.0));
  std::vector<double> price(groups_.size(), 1);
  double bound = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> load(groups_.size());
    for (Id task = 0; task < dag_.tasks; ++task) {
      int cheapest = -1;
      double time = 0;
      for (const Group& group : groups_) {
        if (!timed(task, group)) continue;
        const double own = actual(task, group) * share(task, group);
        if (cheapest >= 0 && own * price[group.index] >= time * price[cheapest]) continue;
        cheapest = group.index;
        time = own;
      }
      load[cheapest] += time;
    }
    double paid = 0;
    double rent = 0;
    for (const Group& group : groups_) {
      paid += price[group.index] * load[group.index];
      rent += price[group.index] * group.workers;
    }
    bound = std::max(bound, paid / rent);
    const double step = std::exp2(2 * std::pow(0.02, static_cast<double>(round) / rounds));
    for (const Group& group : groups_)
      price[group.index] *= load[group.index] / group.workers > paid / rent ? step : 1 / step;
  }
  return bound;
}

}  // namespace tessera::sim
