// Owner computes: a task runs on the worker that owns the tile it writes, whatever the load. The
// cyclic layout is that of Choi, Dongarra, Pozo and Walker, "ScaLAPACK: a scalable linear algebra
// library for distributed memory concurrent computers", Frontiers 1992.
#include <fmt/core.h>

#include "planning/ownership.hpp"
#include "planning/ready_queue.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

class Static final : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override {
    return {.ready_when_queued = true, .device_lookahead = 8, .takes_parameter = true};
  }

  void start(const Setup& setup) override {
    workers_ = setup.machine.workers;
    queues_ = std::vector<ReadyQueue<Task>>(workers_.size());
    if (setup.parameter.empty() && setup.mapping) {
      users_mapping_ = setup.mapping;
    } else if (setup.parameter == "cyclic") {
      owner_ = cyclic_owner;
    } else if (!setup.parameter.empty() && setup.parameter != "block") {
      throw OptionError(fmt::format(
          "scheduler 'static' has no mapping '{}'; it has static:block and static:cyclic",
          setup.parameter));
    }
  }

  void push(Task task) override {
    const Worker owner = owner_of(task);
    task.prefetch(owner);
    queues_[owner.index()].push(task, task.priority());
  }

  std::optional<Task> pop(Worker worker) override { return queues_[worker.index()].pop(); }

 private:
  Worker owner_of(Task task) {
    const std::optional<TilePosition> tile = task.tile();
    if (tile && users_mapping_) {
      const int workers = static_cast<int>(workers_.size());
      const int owner = users_mapping_(*tile, workers);
      if (owner < 0 || owner >= workers) {
        throw Error(fmt::format("the mapping gives worker {}, but the workers are 0 to {}", owner,
                                workers - 1));
      }
      if (workers_[owner].can_run(task)) return workers_[owner];
    }
    able_.clear();
    for (const Worker worker : workers_) {
      if (worker.can_run(task)) able_.push_back(worker);
    }
    if (tile) return able_[owner_(*tile, static_cast<int>(able_.size()))];
    return able_[task.data_id().value_or(task.sequence()) % able_.size()];
  }

  std::vector<Worker> workers_;
  std::vector<ReadyQueue<Task>> queues_;
  int (*owner_)(const TilePosition&, int) = block_owner;
  Mapping users_mapping_;
  std::vector<Worker> able_;
};

}  // namespace

std::unique_ptr<Scheduler> make_static() { return std::make_unique<Static>(); }

}  // namespace tessera::policies
