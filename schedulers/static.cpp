// Owner computes: a task runs on the worker that owns the tile it writes, whatever the load. The
// cyclic layout is that of Choi, Dongarra, Pozo and Walker, "ScaLAPACK: a scalable linear algebra
// library for distributed memory concurrent computers", Frontiers 1992.
#include <fmt/core.h>

#include <algorithm>
#include <tessera/per_thread.hpp>

#include "planning/locked_queue.hpp"
#include "planning/ownership.hpp"
#include "policies.hpp"

namespace tessera::policies {
namespace {

class Static final : public Scheduler {
 public:
  /// A device's prefetches go in the order of the pushes, which only one lock for all keeps.
  [[nodiscard]] Traits traits() const override {
    return {.concurrent = cores_alone_,
            .names_worker = true,
            .ready_when_queued = true,
            .device_lookahead = 8,
            .takes_parameter = true};
  }

  void start(const Setup& setup) override {
    workers_ = setup.machine.workers;
    cores_alone_ = setup.machine.count(cpu) == std::ssize(workers_);
    queues_ = std::vector<LockedQueue>(workers_.size());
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
    queues_[owner.index()].push(task);
  }

  std::optional<Task> pop(Worker worker) override { return queues_[worker.index()].pop(worker); }

 private:
  Worker owner_of(Task task) {
    const std::optional<TilePosition> tile = task.tile();
    if (tile && users_mapping_) {
      const int workers = static_cast<int>(workers_.size());
      std::unique_lock lock(mapping_lock_);
      const int owner = users_mapping_(*tile, workers);
      lock.unlock();
      if (owner < 0 || owner >= workers) {
        throw Error(fmt::format("the mapping gives worker {}, but the workers are 0 to {}", owner,
                                workers - 1));
      }
      if (workers_[owner].can_run(task)) return workers_[owner];
    }
    const std::span<const Worker> able = able_to_run(task);
    if (tile) return able[owner_(*tile, static_cast<int>(able.size()))];
    return able[task.data_id().value_or(task.sequence()) % able.size()];
  }

  [[nodiscard]] std::span<const Worker> able_to_run(Task task) const {
    if (cores_alone_ && task.for_any_cpu()) return workers_;
    auto& able = per_thread<std::vector<Worker>, Static>();
    able.clear();
    std::ranges::copy_if(workers_, std::back_inserter(able),
                         [&](Worker worker) { return worker.can_run(task); });
    return able;
  }

  std::vector<Worker> workers_;
  bool cores_alone_ = false;
  std::vector<LockedQueue> queues_;
  int (*owner_)(const TilePosition&, int) = block_owner;
  Mapping users_mapping_;
  alignas(64) SpinLock mapping_lock_;  // The user's function need not be safe for threads.
};

}  // namespace

std::unique_ptr<Scheduler> make_static() { return std::make_unique<Static>(); }

}  // namespace tessera::policies
