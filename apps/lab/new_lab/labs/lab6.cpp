// Tessera lab 6: time against energy. (The check knows the lab by this line.)
//
// This policy plans a batch of independent tasks on big and little cores, to end as soon as it can.
// Make it spend as few joules as it can, and still end by the deadline. `tessera check FILE` tells
// how far you are.
#include <algorithm>
#include <deque>
#include <tessera/scheduler.hpp>
#include <vector>
namespace ts = tessera;

// One core's part of a plan.
struct Lane {
  ts::Worker worker;
  double busy = 0;  // The seconds that its tasks take.
  std::deque<ts::Task> tasks{};

  double seconds(ts::Task task) const { return task.predicted_time(worker).value(); }
  double end_with(ts::Task task) const { return busy + seconds(task); }
};
using Plan = std::vector<Lane>;

double end_of(const Plan& plan) { return std::ranges::max(plan, {}, &Lane::busy).busy; }

// The board is on until the last task has ended.
double joules_of(const Plan& plan) {
  double joules = 0;
  for (const Lane& lane : plan) {
    joules += lane.busy * lane.worker.info().busy_watts +
              (end_of(plan) - lane.busy) * lane.worker.info().idle_watts;
  }
  return joules;
}

// Whether `a` suits the task better than `b`, in a plan that should end by `target`.
bool is_better(const Lane& a, const Lane& b, ts::Task task, [[maybe_unused]] double target) {
  // START HERE. A lane's worker.info() has its busy_watts and idle_watts.
  return a.end_with(task) < b.end_with(task);
}

class Frugal final : public ts::Scheduler {
 public:
  ts::Traits traits() const override { return {.sees_window = true}; }

  void start(const ts::Setup& setup) override {
    if (!setup.whole_graph) throw ts::OptionError("this policy is for the simulator");
    deadline_ = setup.number("deadline", 1);
    workers_ = setup.machine.workers;
  }

  // All the tasks, at the start.
  void announce(std::span<const ts::Task> tasks) override {
    plan_ = make_plan(tasks, deadline_);
    // THEN HERE. Is the deadline always the best time to end? joules_of tells what a plan takes.
  }

  void push(ts::Task /*task*/) override {}  // It is in the plan already.

  std::optional<ts::Task> pop(ts::Worker worker) override {
    std::deque<ts::Task>& tasks = plan_[worker.index()].tasks;
    if (tasks.empty()) return std::nullopt;
    const ts::Task task = tasks.front();
    tasks.pop_front();
    return task;
  }

 private:
  // The longest tasks are placed first, each in the lane that suits it best.
  Plan make_plan(std::span<const ts::Task> all, double target) const {
    Plan plan;
    for (const ts::Worker worker : workers_) plan.push_back({worker});
    std::vector<ts::Task> tasks(all.begin(), all.end());
    std::ranges::sort(tasks, {}, [&](ts::Task task) {
      return std::pair(-plan[0].seconds(task), task.sequence());
    });
    for (const ts::Task task : tasks) {
      Lane* best = plan.data();
      for (Lane& lane : plan)
        if (is_better(lane, *best, task, target)) best = &lane;
      best->busy = best->end_with(task);
      best->tasks.push_back(task);
    }
    return plan;
  }

  double deadline_ = 0;
  std::vector<ts::Worker> workers_;
  Plan plan_;
};

TESSERA_SCHEDULER(Frugal, "lab6", "The fewest joules by a deadline")
