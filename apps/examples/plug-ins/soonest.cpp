// A task goes to the worker that would finish it first, and its data sets off at once.
#include <algorithm>
#include <deque>
#include <tessera/scheduler.hpp>
namespace ts = tessera;

class Soonest final : public ts::Scheduler {
 public:
  [[nodiscard]] ts::Traits traits() const override { return {.ready_when_queued = true}; }

  void start(const ts::Setup& setup) override {
    now_ = setup.now;
    caution_ = setup.number("caution", 1);
    for (const ts::Worker worker : setup.machine.workers) lanes_.push_back({worker});
  }

  void push(ts::Task task) override {
    Lane* best = nullptr;
    double best_end = 0;
    double best_score = 0;
    for (Lane& lane : lanes_) {
      if (!lane.worker.can_run(task)) continue;
      const double start = std::max(lane.free_at, now_() + task.transfer_time(lane.worker));
      // Until its time is known, a task counts as a millisecond of one core.
      const double time =
          task.predicted_time(lane.worker).value_or(1e-3 / lane.worker.info().speed);
      const double score = start + caution_ * time;
      if (best != nullptr && score >= best_score) continue;
      best = &lane;
      best_end = start + time;
      best_score = score;
    }
    best->free_at = best_end;
    best->queue.push_back(task);
    task.prefetch(best->worker);
    task.note("expected to end at " + std::to_string(best_end));
    if (best->worker.kind() == ts::cpu) ++on_cores_;
  }

  std::optional<ts::Task> pop(ts::Worker worker) override {
    std::deque<ts::Task>& queue = lanes_[worker.index()].queue;
    if (queue.empty()) return std::nullopt;
    ts::Task task = queue.front();
    queue.pop_front();
    return task;
  }

  [[nodiscard]] std::vector<ts::Counter> counters() const override {
    return {{"tasks on cores", on_cores_}};
  }

 private:
  struct Lane {
    ts::Worker worker;
    double free_at = 0;  // When it should have finished all that it was given.
    std::deque<ts::Task> queue{};
  };

  std::function<double()> now_;
  double caution_ = 1;
  std::vector<Lane> lanes_;
  double on_cores_ = 0;
};
TESSERA_SCHEDULER(Soonest, "soonest", "Each task to the worker that would finish it first")
