// A scheduling policy for Tessera. The runtime tells it which tasks are ready, and asks it which of
// them each free worker should run. It never gets two calls at once, so it needs no lock.
//
//   tessera check starter.cpp                              finds its mistakes, and gives a score
//   tessera run cholesky --scheduler starter.cpp           runs an app under it
//   TESSERA_SCHEDULER=starter.cpp:choice=8 ./my_program    or any program, here with a parameter
//
// <tessera/task.hpp> and <tessera/scheduler.hpp> list all that a policy can ask and do.
#include <deque>
#include <tessera/scheduler.hpp>
namespace ts = tessera;

class StarterPolicy final : public ts::Scheduler {
 public:
  // Called once, before any task. setup.machine has the workers, memories and links, and
  // setup.now() is the clock: use no other, and the policy also runs in the simulator.
  void start(const ts::Setup& setup) override {
    choice_ = setup.number("choice", 32);
    if (choice_ < 1) throw ts::OptionError("choice has to be at least 1");
  }

  // All that the task waited for is done. Keep it: some later pop has to return it, once.
  void push(ts::Task task) override { ready_.push_back(task); }

  // The worker is free. Return a task that it can run, and forget that task. Or return nothing, to
  // keep the tasks for other workers; this one is asked again when anything changes.
  std::optional<ts::Task> pop(ts::Worker worker) override {
    auto best = ready_.end();
    int seen = 0;
    for (auto task = ready_.begin(); task != ready_.end() && seen < choice_; ++task) {
      if (!worker.can_run(*task)) continue;
      ++seen;
      if (best == ready_.end() || merit(*task, worker) > merit(*best, worker)) best = task;
    }
    if (best == ready_.end()) return std::nullopt;

    if (best != ready_.begin()) ++overtakes_;
    const ts::Task task = *best;
    ready_.erase(best);
    return task;
  }

  // Figures of your own, for the trace, the viewer and `tessera compare`. Optional.
  std::vector<ts::Counter> counters() const override { return {{"overtakes", overtakes_}}; }

 private:
  // START HERE. The task of the highest merit runs first, and of equals the oldest. Things to try:
  //   task.bytes_present(worker)     how much of its data is in the worker's memory already
  //   task.transfer_time(worker)     the seconds that it takes to fetch the rest
  //   task.predicted_time(worker)    seconds on this worker, or nothing while that is unknown
  //   worker.kind() == ts::cuda      whether the worker is a GPU
  //   task.successors()              what waits for it; for this, add the public member
  //     ts::Traits traits() const override { return {.sees_window = true}; }
  static double merit(ts::Task task, [[maybe_unused]] ts::Worker worker) { return task.priority(); }

  std::deque<ts::Task> ready_;
  double choice_ = 0;  // How many tasks pop chooses among, so that a long queue does not slow it.
  double overtakes_ = 0;
};

TESSERA_SCHEDULER(StarterPolicy, "starter", "Of the oldest ready tasks, the most urgent")
