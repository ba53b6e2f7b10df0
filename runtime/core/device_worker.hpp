// The thread that drives one device: it takes tasks ahead, queues them, and sees them finish.
#pragma once

#include <atomic>
#include <list>
#include <optional>

#include "device_staging.hpp"
#include "failures.hpp"
#include "futex.hpp"
#include "tracer.hpp"

namespace tessera::detail {

class DeviceWorker {
 public:
  DeviceWorker(Engine& engine, Worker worker);

  void run_thread();
  [[nodiscard]] std::size_t tasks_run() const { return tasks_run_.load(std::memory_order_relaxed); }

 private:
  /// A task that is queued on the device.
  struct Job {
    Job(Node& node, Coherence& coherence, int device) : node(node), staging(coherence, device) {}

    Node& node;
    DeviceStaging staging;
    TracedTask event;
    std::vector<TracedUse> traced_uses;
  };

  Node* take();
  void start(Node& node);
  void note_if_lost();
  void queue(Job& job);
  bool finish_jobs();
  /// Returns the nanoseconds that it ran, if it was timed.
  std::int64_t account_for(Job& job);
  void sleep(Timeout timeout);

  Engine& engine_;
  Worker worker_;
  std::list<Job> jobs_;
  std::optional<Tracer> tracer_;
  std::int64_t busy_until_ = 0;  // The latest end of a timed task.
  std::atomic<std::size_t> tasks_run_{0};
};

}  // namespace tessera::detail
