// The timeline's index: what ran on each lane, in order, at any level of detail.
//
// A lane keeps 8.5 bytes a span. Drawing costs a search for each column of pixels, however many
// spans the column holds, so a frame takes about as long at every zoom.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::viewer {

using Time = Trace::Time;
using Node = Trace::Node;

/// A task, a part of one between its pauses, or a transfer.
struct Span {
  Time from = 0;
  Time to = 0;
  std::uint32_t item = 0;  ///< The task, or on a link the index into `Trace::transfers`.
};

/// What is drawn as one rectangle: a span, or a crowd of spans too narrow to tell apart.
struct Block {
  Span span;  ///< For a crowd, its extent and the item in its middle.
  std::size_t count = 1;
  float busy = 1;  ///< The share of its extent that its spans fill. An estimate for a crowd.
};

/// A stream of a worker, or a link between two memories.
struct Lane {
  std::string name{};
  int worker = -1;  ///< -1 for a link.
  int stream = 0;

  [[nodiscard]] bool is_link() const { return worker < 0; }
};

class Lanes {
 public:
  explicit Lanes(Trace trace);

  /// Workers' streams in order, and then the links that were used.
  [[nodiscard]] int size() const { return static_cast<int>(lanes_.size()); }
  const Lane& operator[](int lane) const { return lanes_[lane]; }
  [[nodiscard]] int lane_of(const Trace::Task& task) const;
  [[nodiscard]] int lane_of(const Trace::Transfer& transfer) const;
  /// From the first submit to the end of the last task or transfer.
  [[nodiscard]] Time begin() const { return begin_; }
  [[nodiscard]] Time end() const { return end_; }

  [[nodiscard]] std::size_t span_count(int lane) const { return rows_[lane].entries.size(); }
  /// A lane's spans are in the order in which they started.
  [[nodiscard]] Span span(int lane, std::size_t index) const;
  /// How many of the lane's spans start before `time`.
  [[nodiscard]] std::size_t count_before(int lane, Time time) const;
  /// The span that covers `time`, or else the nearest within `slack` of it.
  [[nodiscard]] std::optional<Span> span_at(int lane, Time time, Time slack) const;
  /// The stretch without spans around `time`.
  [[nodiscard]] Span gap_at(int lane, Time time) const;
  /// The sum of the lane's spans, as far as they lie between the two times.
  [[nodiscard]] Time busy(int lane, Time from, Time to) const;
  /// The blocks between two times, in order. There are at most two for each `column` of time.
  void blocks(int lane, Time from, Time to, Time column, std::vector<Block>& found) const;

 private:
  /// Spans to a running sum. Fewer make crowds more exact, and cost 8 bytes a group.
  static constexpr std::size_t group = 16;

  struct Row {
    /// The high half is `key_of` the start; the low half is a transfer. On a worker's lane it
    /// counts through the tasks' first pieces, then their last ones, and then `pieces_`.
    std::vector<std::uint64_t> entries;
    std::vector<Time> busy_before;  ///< By group.
  };
  /// The part of a task before its pause `number`, or after its last.
  struct Piece {
    Node task;
    std::uint32_t number;
  };

  void add_lanes();
  template <class Visit>
  void each_span(int part, int parts, Visit visit) const;
  void add_spans();
  [[nodiscard]] std::span<const Trace::Pause> pauses_of(Node task) const {
    return nested_ ? trace_.pauses(task) : std::span<const Trace::Pause>();
  }
  void sort_row(int lane);
  [[nodiscard]] std::uint64_t key_of(Time time) const;
  [[nodiscard]] Span decode(int lane, std::uint64_t entry) const;
  [[nodiscard]] std::size_t search(int lane, Time time, std::size_t first) const;
  [[nodiscard]] Time busy_before(int lane, std::size_t index) const;
  [[nodiscard]] Time estimate_busy(int lane, std::size_t first, std::size_t count) const;

  Trace trace_;
  std::vector<Lane> lanes_;
  std::vector<Row> rows_;
  std::vector<Piece> pieces_;               ///< Those between two pauses.
  std::vector<int> first_lane_;             ///< By worker, and then that of the links.
  std::vector<std::pair<int, int>> links_;  ///< Their memories, sorted.
  Node task_count_;
  bool nested_;
  Time begin_ = 0;
  Time end_ = 0;
  int shift_ = 0;  ///< The bits of a time that a key drops.
};

}  // namespace tessera::viewer
