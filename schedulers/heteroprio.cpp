// HeteroPrio (Agullo, Bramas, Coulaud, Darve, Messner and Takahashi, "Task-based FMM for
// heterogeneous architectures", Concurrency and Computation: Practice and Experience 2016), with
// the order of Beaumont, Eyraud-Dubois and Kumar, IPDPS 2017.
//
// Each kind of worker has its own order of the ready tasks: a GPU starts with those that it speeds
// up most, and a core with those that a GPU speeds up least. A running task cannot be taken from a
// slow worker here. Instead, as in StarPU, a slow worker takes a task only if the fast ones have
// so much to do that they would not finish it sooner.
#include <cmath>
#include <limits>
#include <map>
#include <tuple>
#include <unordered_map>

#include "planning/parameters.hpp"
#include "planning/pools.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

constexpr double unable = std::numeric_limits<double>::infinity();
// Speed-ups count in steps of this factor, so that noise in the times does not overrule priorities.
constexpr double step = 1.25;

class HeteroPrio final : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override { return {.ready_when_queued = true}; }

  void start(const Setup& setup) override {
    patience_ = number_between(setup, "patience", 1, 0, 1e6);
    pools_ = Pools(setup.machine);
    orders_.resize(pools_.size());
    backlog_.resize(pools_.size());
  }

  void push(Task task) override {
    Waiting& waiting = waiting_[task] = {.times = times_of(task), .arrival = arrivals_++};
    const std::vector<double>& times = waiting.times;
    waiting.fastest = static_cast<int>(std::ranges::min_element(times) - times.begin());
    for (int pool = 0; pool < pools_.size(); ++pool) {
      if (times[pool] != unable) waiting.slowest = std::max(waiting.slowest, times[pool]);
      if (waiting.suits(pool)) waiting.suited += static_cast<double>(pools_.workers(pool).size());
    }
    for (int pool = 0; pool < pools_.size(); ++pool) {
      if (times[pool] != unable) orders_[pool].emplace(key(task, waiting, pool), task);
      if (waiting.suits(pool)) backlog_[pool] += times[pool] / waiting.suited;
    }
  }

  std::optional<Task> pop(Worker worker) override {
    const int pool = pools_.of(worker);
    const auto first = std::ranges::find_if(
        orders_[pool], [&](const auto& entry) { return worker.can_run(entry.second); });
    if (first == orders_[pool].end()) return std::nullopt;
    const Task task = first->second;
    const Waiting& waiting = waiting_.at(task);
    if (!waiting.suits(pool)) {
      // The fast workers have the backlog to do, after tasks like this one that they are running.
      const double wait = backlog_[waiting.fastest] + waiting.times[waiting.fastest];
      if (wait < patience_ * waiting.times[pool]) return std::nullopt;
      task.note("taken by a slower worker, because the fast ones were behind");
      ++on_slower_;
    }
    for (int other = 0; other < pools_.size(); ++other) {
      if (waiting.times[other] != unable) orders_[other].erase(key(task, waiting, other));
      if (waiting.suits(other)) backlog_[other] -= waiting.times[other] / waiting.suited;
    }
    waiting_.erase(task);
    return task;
  }

  [[nodiscard]] std::vector<Counter> counters() const override {
    return {{"tasks on slower workers", static_cast<double>(on_slower_)}};
  }

 private:
  struct Waiting {
    std::vector<double> times;  ///< For each pool.
    std::uint64_t arrival = 0;
    int fastest = 0;
    double slowest = 0;
    double suited = 0;  ///< How many workers it suits.

    [[nodiscard]] bool suits(int pool) const { return times[pool] <= step * times[fastest]; }
  };
  /// The least goes first: a task that suits the pool, a high speed-up, a high priority.
  using Key = std::tuple<bool, double, std::int64_t, std::uint64_t>;

  static Key key(Task task, const Waiting& waiting, int pool) {
    // On the fastest pool this is the speed-up over the slowest, and on the slowest its inverse.
    const double here = waiting.times[pool];
    const double gain = waiting.slowest / here * (waiting.times[waiting.fastest] / here);
    const bool only_here =
        std::ranges::count(waiting.times, unable) + 1 == std::ssize(waiting.times);
    const double steps = only_here ? unable : std::round(std::log(gain) / std::log(step));
    return {!waiting.suits(pool), -steps, -std::int64_t{task.priority()}, waiting.arrival};
  }

  /// A task whose time is unknown is offered only where that is to be learnt.
  [[nodiscard]] std::vector<double> times_of(Task task) const {
    constexpr double next_to_nothing = 1e-12;
    if (pools_.size() == 1) return {next_to_nothing};
    std::vector<double> times(pools_.size(), unable);
    for (int pool = 0; pool < pools_.size(); ++pool) {
      const std::optional<Worker> worker = pools_.able_worker(pool, task);
      if (!worker) continue;
      const std::optional<double> time = pools_.run_time(task, *worker);
      if (!time) {
        std::ranges::fill(times, unable);
        times[pools_.first_try(task)] = next_to_nothing;
        break;
      }
      times[pool] = std::max(*time, next_to_nothing);
    }
    return times;
  }

  double patience_ = 1;
  Pools pools_;
  std::unordered_map<Task, Waiting> waiting_;
  std::vector<std::map<Key, Task>> orders_;  // For each pool.
  // For a worker of each pool, the seconds of the tasks that suit it.
  std::vector<double> backlog_;
  std::uint64_t arrivals_ = 0;
  std::size_t on_slower_ = 0;
};

}  // namespace

std::unique_ptr<Scheduler> make_heteroprio() { return std::make_unique<HeteroPrio>(); }

}  // namespace tessera::policies
