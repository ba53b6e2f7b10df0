// Takes the best of the schedules of `heft`, `cpop` and `peft`, and shortens it by simulated
// annealing (Kirkpatrick, Gelatt and Vecchi, "Optimization by simulated annealing", Science 1983).
//
// The budget is counted in work and not in time, so the same graph always gets the same schedule.
// On a running program there is no whole graph to search, and this is `heft`.
#include <algorithm>
#include <cmath>

#include "planning/annealer.hpp"
#include "planning/list_policy.hpp"
#include "planning/parameters.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

// A budget of 1, in looks at an edge or the like. It takes about half a second.
constexpr double usual_work = 1.5e7;
// A graph of fewer tasks has few schedules, and gets less.
constexpr double tasks_for_full_work = 50;
// Cooling more slowly than this gains less than starting again from the best schedule.
constexpr double sweeps_a_round = 6000;

// In units of the mean time of a task. Rounds begin at these temperatures in turn.
constexpr std::array first_temperatures{0.1, 0.05, 0.2};
constexpr double last_temperature = 0.01;
constexpr double first_softness = 0.6;
constexpr double last_softness = 0.15;
// With fewer sweeps than this a round stays cooler, or it could not repair what it has melted.
constexpr double sweeps_to_melt = 400;

/// The longer of the critical path and the work for each worker, with every task at its quickest.
double lower_bound(const Graph& graph) {
  std::vector<double> finish(graph.size());
  double work = 0;
  double longest = 0;
  for (int task = 0; task < graph.size(); ++task) {
    double time = never;
    for (int worker = 0; worker < graph.workers(); ++worker)
      time = std::min(time, graph.time(task, worker));
    for (const Graph::Arc& arc : graph.predecessors(task))
      finish[task] = std::max(finish[task], finish[arc.task]);
    longest = std::max(longest, finish[task] += time);
    work += time;
  }
  return std::max(longest, work / graph.workers());
}

class Search final : public ListPolicy {
 public:
  Search() : ListPolicy(heft_advice) {}

  void start(const Setup& setup) override {
    ListPolicy::start(setup);
    budget_ = number_between(setup, "budget", 1, 0, 1e5);
    dice_ = Dice(setup.number("seed", 1));
  }

  [[nodiscard]] std::vector<Counter> counters() const override {
    std::vector<Counter> counters = ListPolicy::counters();
    counters.push_back({"makespan before the search", listed_});
    counters.push_back({"sweeps", sweeps_});
    return counters;
  }

 private:
  Schedule plan(const Graph& graph) override {
    Schedule best = list_schedule(graph, heft_advice(graph));
    for (const auto advise : {cpop_advice, peft_advice}) {
      Schedule other = list_schedule(graph, advise(graph));
      if (makespan(other) < makespan(best)) best = std::move(other);
    }
    listed_ = makespan(best);
    const double bound = lower_bound(graph) * (1 + 1e-12);
    if (listed_ <= bound) return best;

    const double tasks = graph.size();
    const double work =
        budget_ * usual_work * std::min(std::pow(tasks / tasks_for_full_work, 3), 1.0);
    const double work_a_task = 6 + graph.workers() / 12.0 + std::log2(tasks) / 4;
    const double sweeps = work / (tasks * work_a_task + static_cast<double>(graph.edges()));
    const int rounds = static_cast<int>(std::ceil(sweeps / sweeps_a_round));
    for (int round = 0; round < rounds && makespan(best) > bound; ++round) {
      anneal(graph, best, static_cast<int>(sweeps / rounds),
             first_temperatures[round % first_temperatures.size()], bound);
    }
    return best;
  }

  void anneal(const Graph& graph, Schedule& best, int sweeps, double first_temperature,
              double bound) {
    double shortest = makespan(best);
    double busy = 0;
    for (const Placement& placement : best) busy += placement.finish - placement.start;
    const double unit = (busy > 0 ? busy : shortest) / graph.size();
    const double heat = std::min(sweeps / sweeps_to_melt, 1.0);

    Annealer annealer(graph, best, dice_);
    for (int sweep = 0; sweep < sweeps && shortest > bound; ++sweep, ++sweeps_) {
      const auto between = [&](double first, double last) {
        return unit * first * std::pow(last / first, static_cast<double>(sweep) / sweeps);
      };
      const double length = annealer.sweep({heat * between(first_temperature, last_temperature),
                                            between(first_softness, last_softness)});
      if (length >= shortest) continue;
      shortest = length;
      best = annealer.schedule();
    }
  }

  double budget_ = 1;
  Dice dice_;
  double listed_ = 0;
  double sweeps_ = 0;
};

}  // namespace

std::unique_ptr<Scheduler> make_search() { return std::make_unique<Search>(); }

}  // namespace tessera::policies
