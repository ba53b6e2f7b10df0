// Each task waits for the kind of worker that runs it fastest.
#include <algorithm>
#include <deque>
#include <map>
#include <tessera/scheduler.hpp>
namespace ts = tessera;

class Fastest final : public ts::Scheduler {
 public:
  void start(const ts::Setup& setup) override { workers_ = setup.machine.workers; }

  void push(ts::Task task) override {
    // An unknown time counts as 0, since running the task there is how it becomes known.
    const ts::Worker best = std::ranges::min(workers_, {}, [&](ts::Worker worker) {
      return worker.can_run(task) ? task.predicted_time(worker).value_or(0) : 1e300;
    });
    ready_[best.kind().index].push_back(task);
  }

  std::optional<ts::Task> pop(ts::Worker worker) override {
    std::deque<ts::Task>& ready = ready_[worker.kind().index];
    auto it = std::ranges::find_if(ready, [&](ts::Task task) { return worker.can_run(task); });
    if (it == ready.end()) return std::nullopt;
    ts::Task task = *it;
    ready.erase(it);
    return task;
  }

 private:
  std::vector<ts::Worker> workers_;
  std::map<int, std::deque<ts::Task>> ready_;  // For each kind.
};
TESSERA_SCHEDULER(Fastest, "fastest", "Each task on the kind of worker that runs it fastest")
