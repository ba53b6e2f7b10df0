// Finds the tasks around a time or a task, without a pass over the whole trace.
#pragma once

#include <bitset>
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

  /// Returns whether to go on. Tasks are visited in order.
  using Visit = std::function<bool(Node, const Trace::Task&)>;
  /// Each task that had started by `to` and had not ended before `from`.
  void each_between(Time from, Time to, const Visit& visit) const;
  /// Each task that was ready at this time, and started later.
  void each_ready(Time time, const Visit& visit) const;

  /// Of the transfers that brought a task its data, started before `to` and ended after `from`, the
  /// one that ended last. It may be null.
  [[nodiscard]] const Trace::Transfer* last_transfer(Node task, Time from, Time to) const;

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

  /// Whether the task's hints allow this worker's kind, and that kind ran a task of its name.
  [[nodiscard]] bool could_run(int worker, Node task) const;

 private:
  using Lanes = std::bitset<256>;  // A bit for each stream of each worker. They may be shared.

  struct Block {
    Time first_ready = INT64_MAX;
    Time first_start = INT64_MAX;
    Time last_start = INT64_MIN;
    Time last_end = INT64_MIN;
    Lanes lanes;
  };

  /// Some nodes of one block, from `first` to `last` within it, have successors in `block`.
  struct Edges {
    std::uint32_t block;
    std::uint8_t first;
    std::uint8_t last;
  };

  void add_edges(Node node);
  [[nodiscard]] std::vector<Node> followers(Node node, std::size_t most) const;
  [[nodiscard]] Lanes lanes(int worker, int stream) const;
  /// Returns false if `visit` did.
  bool each_in_block(std::size_t block, const Visit& visit) const;

  Trace trace_;
  Time start_ = 0;
  Time end_ = 0;
  std::vector<Block> blocks_;
  std::vector<std::vector<Edges>> edges_;  // By block of nodes.
  std::vector<std::size_t> first_lane_;    // By worker.
  Time longest_transfer_ = 0;
  std::vector<std::uint32_t> kinds_;  // By name: `Kind::bit` of each kind that ran it.
};

}  // namespace tessera::analysis
