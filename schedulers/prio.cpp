// List scheduling (Graham, "Bounds on multiprocessing timing anomalies", SIAM Journal on Applied
// Mathematics 1969): a free worker takes the ready task of the highest priority. On equal workers
// with free edges, any such schedule is less than twice as long as the best.
#include "planning/shared_queue.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

class Prio final : public Scheduler {
 public:
  void start(const Setup& setup) override { ready_ = SharedQueue(setup.machine.workers); }

  void push(Task task) override { ready_.push({task, task.priority()}); }

  std::optional<Task> pop(Worker worker) override {
    const std::optional<Queued> next = ready_.pop(worker);
    return next ? std::optional(next->task) : std::nullopt;
  }

 private:
  SharedQueue ready_;
};

}  // namespace

std::unique_ptr<Scheduler> make_prio() { return std::make_unique<Prio>(); }

}  // namespace tessera::policies
