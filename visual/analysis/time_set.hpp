// A set of moments, such as those at which a worker was busy.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::analysis {

/// A set may have an interval for each task of a run, so it packs them into a few bytes each.
class TimeSet {
 public:
  using Time = Trace::Time;

  /// Intervals may come in any order, and overlap.
  void add(Time from, Time to) {
    if (from >= to) return;
    if (!loose_.empty() && from <= loose_.back().to && to >= loose_.back().from) {
      Interval& last = loose_.back();
      last = {std::min(from, last.from), std::max(to, last.to)};
      return;
    }
    if (loose_.size() == most_loose) pack();
    loose_.push_back({from, to});
  }

  /// Sorts and merges the intervals. The members below need that to have been done.
  void settle();

  [[nodiscard]] Time length() const { return runs_.empty() ? 0 : runs_[0].length; }
  /// The length of what this set shares with another. Quick if this is the larger.
  [[nodiscard]] Time overlap(const TimeSet& other) const;

  /// Calls `visit(from, to)` for each interval, in order.
  template <class Visit>
  void each(Visit visit) const {
    if (runs_.empty()) return;
    for (Reader reader(runs_[0]); !reader.done; reader.next()) visit(reader.from, reader.to);
  }

  /// Of two settled sets. It is settled too.
  friend TimeSet united(const TimeSet& a, const TimeSet& b);

 private:
  // More take longer to sort, and fewer leave more runs to merge.
  static constexpr std::size_t most_loose = 8192;

  struct Interval {
    Time from;
    Time to;
  };

  /// A place from which a run can be read.
  struct Mark {
    std::size_t byte;
    Time to;      ///< Of the interval before.
    Time length;  ///< Of all the intervals before.
  };

  /// Intervals in order and apart. Each is a gap and a length, in seven bits a byte.
  struct Run {
    std::vector<std::uint8_t> bytes;
    std::vector<Mark> marks;
    Time length = 0;
  };

  struct Reader {
    explicit Reader(const Run& run, Mark mark = {})
        : at(run.bytes.data() + mark.byte),
          end(run.bytes.data() + run.bytes.size()),
          from(mark.to),
          to(mark.to),
          before(mark.length) {
      next();
    }
    void next() {
      before += to - from;
      done = at == end;
      if (done) return;
      from = to + number();
      to = from + number();
    }
    Time number() {
      std::uint64_t bits = 0;
      for (unsigned shift = 0;; shift += 7) {
        const std::uint64_t byte = *at++;
        bits |= (byte & 0x7fU) << shift;
        if (byte < 0x80) return static_cast<Time>(bits);
      }
    }

    const std::uint8_t* at;
    const std::uint8_t* end;
    Time from;
    Time to;
    Time before;  ///< The length of the intervals that it has passed.
    bool done = false;
  };

  class Writer;

  void pack();
  static Run merge(std::vector<Reader> readers);

  std::vector<Interval> loose_;
  std::vector<Run> runs_;  // None is empty. A settled set has at most one.
};

}  // namespace tessera::analysis
