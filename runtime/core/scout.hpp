// Looks, for an idle worker, at tasks that no policy has seen yet: those still in the program's
// log, and the children in the logs of running tasks. It leaves them where they are while the
// worker that runs them in order keeps a good pace, and admits them otherwise.
#pragma once

#include <atomic>
#include <cstdint>
#include <tessera/spin_lock.hpp>
#include <vector>

#include "node.hpp"

namespace tessera::detail {

class CpuWorker;

class Scout {
 public:
  enum class Finding {
    nothing,
    in_hand,       ///< There is work, but it is best left to the worker that has it.
    coming,        ///< The submitter is about to admit some.
    run_in_order,  ///< The program's log waits for a worker to run it in order.
    admitted,      ///< Some tasks were admitted, and those that are ready were listed.
  };

  Scout(Engine& engine, int cpus) : engine_(engine), children_(cpus) {}

  /// A look takes cache lines from busy workers, so one thread looks at a time, and not often.
  Finding look(std::int64_t now, NodeList& ready);

  /// Whether the latest look saw children waiting in a log.
  [[nodiscard]] bool saw_backlog() const { return saw_backlog_.load(std::memory_order_relaxed); }

 private:
  struct Sighting {
    std::uint64_t scope = 0;
    std::uint64_t progress = 0;
    std::int64_t time = 0;
  };

  [[nodiscard]] bool writes_trace(int worker) const;
  Finding look_at_program(std::int64_t now, NodeList& ready);
  Finding look_at_children(CpuWorker& worker, Sighting& last, std::int64_t now, NodeList& ready);

  Engine& engine_;
  alignas(64) std::atomic<std::int64_t> next_look_{0};
  std::atomic<bool> saw_backlog_{false};
  SpinLock lock_;  // Guards the sightings.
  Sighting program_;
  std::uint64_t written_ = 0;
  std::vector<Sighting> children_;  // For each CPU worker.
  std::size_t first_victim_ = 0;
};

}  // namespace tessera::detail
