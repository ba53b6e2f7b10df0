// One queue, first in, first out, as StarPU's policy of this name (Augonnet, Thibault, Namyst and
// Wacrenier, "StarPU: a unified platform for task scheduling on heterogeneous multicore
// architectures", Concurrency and Computation: Practice and Experience 2011).
#include "planning/shared_queue.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

class Eager final : public Scheduler {
 public:
  void start(const Setup& setup) override { ready_ = SharedQueue(setup.machine.workers); }

  void push(Task task) override { ready_.push({task}); }

  std::optional<Task> pop(Worker worker) override {
    const std::optional<Queued> next = ready_.pop(worker);
    return next ? std::optional(next->task) : std::nullopt;
  }

 private:
  SharedQueue ready_;
};

}  // namespace

std::unique_ptr<Scheduler> make_eager() { return std::make_unique<Eager>(); }

}  // namespace tessera::policies
