// What a trace keeps about the policy: its notes, its counters, and the time spent inside it.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tessera/driver.hpp>
#include <tessera/scheduler.hpp>

#include "trace_writer.hpp"

namespace tessera::detail {

/// Does nothing until it has a lane. Any thread.
class PolicyLog {
 public:
  void open(TraceWriter::Lane& lane) { lane_ = &lane; }

  void note(std::uint64_t scope, std::uint64_t sequence, std::string_view text);
  /// Adds the counters of a policy that has had its last task.
  void collect(const Scheduler& policy);
  /// Writes the counters, with the time inside the policy.
  void close(std::optional<double> prediction_error);

  /// Times a call to a policy. Those that are too quick to time each are sampled.
  class Stopwatch {
   public:
    Stopwatch(PolicyLog& log, bool sampled) {
      if (log.lane_ != nullptr) [[unlikely]]
        start(log, sampled);
    }
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() {
      if (log_ != nullptr) [[unlikely]]
        log_->nanoseconds_.fetch_add(weight_ * (clock_now() - start_), std::memory_order_relaxed);
    }
    void discard() { log_ = nullptr; }

   private:
    void start(PolicyLog& log, bool sampled);

    PolicyLog* log_ = nullptr;
    std::int64_t start_ = 0;
    std::int64_t weight_ = 1;
  };

 private:
  TraceWriter::Lane* lane_ = nullptr;
  std::mutex mutex_;  // Guards the lane and the counters.
  std::map<std::string, double> counters_;
  alignas(64) std::atomic<std::int64_t> nanoseconds_{0};
};

}  // namespace tessera::detail
