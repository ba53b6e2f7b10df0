// Finds the tasks around a time or a task, without a pass over the whole trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::analysis {

/// Keeps a summary of each few hundred tasks in a row, so it takes one pass to make and usually
/// less than a byte a task. It never changes, so any thread may ask.
class TaskIndex {
 public:
  using Node = Trace::Node;
  using Time = Trace::Time;

  explicit TaskIndex(const Trace& trace);

  [[nodiscard]] const Trace& trace() const { return trace_; }
  /// The first submit, and the last end of a task or transfer. The makespan lies between them.
  [[nodiscard]] Time start() const { return start_; }
  [[nodiscard]] Time end() const { return end_; }

  /// Tasks only, for joins are looked through. In order, and at most `most` of them.
  [[nodiscard]] std::vector<Node> predecessors(Node task, std::size_t most = SIZE_MAX) const;
  [[nodiscard]] std::vector<Node> successors(Node task, std::size_t most = SIZE_MAX) const;

  /// Visits, in order, each task that was ready by `to` and had not ended before `from`, until
  /// `visit` returns false.
  void each_between(Time from, Time to,
                    const std::function<bool(Node, const Trace::Task&)>& visit) const;

  /// A time for which a task had its worker without a pause.
  struct Stretch {
    Node task = Trace::no_task;
    Time from = 0;
    Time to = 0;
  };
  /// Of a worker's stretches, the one that ended last among those that began before `time`, and
  /// the first that began at `time` or later. `stream` is -1 for any. There may be no task.
  [[nodiscard]] Stretch stretch_before(int worker, int stream, Time time) const;
  [[nodiscard]] Stretch stretch_after(int worker, int stream, Time time) const;

  /// Whether a task of this name ran on this worker's kind.
  [[nodiscard]] bool could_run(int worker, std::uint32_t name) const;

 private:
  struct Block {
    Time first_ready = INT64_MAX;
    Time first_start = INT64_MAX;
    Time last_end = INT64_MIN;
    std::uint64_t workers = 0;  // A bit for each, modulo 64.
  };

  void add_followers(Node node, std::size_t most, std::vector<Node>& followers) const;

  Trace trace_;
  Time start_ = 0;
  Time end_ = 0;
  std::vector<Block> blocks_;
  // By block of nodes: the blocks in which they have successors, in order.
  std::vector<std::vector<std::uint32_t>> followed_by_;
  std::vector<std::uint32_t> kinds_;  // By name: `Kind::bit` of each kind that ran it.
};

}  // namespace tessera::analysis
