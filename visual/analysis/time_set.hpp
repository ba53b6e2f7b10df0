// A set of moments, such as those at which a worker was busy.
#pragma once

#include <algorithm>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::analysis {

class TimeSet {
 public:
  using Time = Trace::Time;

  struct Interval {
    Time from;
    Time to;
  };

  /// Intervals may come in any order, and overlap.
  void add(Time from, Time to) {
    if (from >= to) return;
    if (!intervals_.empty() && from <= intervals_.back().to && to >= intervals_.back().from) {
      Interval& last = intervals_.back();
      last = {std::min(from, last.from), std::max(to, last.to)};
    } else {
      intervals_.push_back({from, to});
    }
  }
  /// Room that is never used costs no memory, whereas growing holds two copies for a moment.
  void reserve(std::size_t intervals) { intervals_.reserve(intervals); }

  /// Sorts and merges the intervals. The members below need that to have been done.
  void settle();
  void prepare_overlaps();

  [[nodiscard]] Time length() const { return length_; }
  /// The length of what this set shares with another. Quick if this is the larger. It needs
  /// `prepare_overlaps` after `settle`.
  [[nodiscard]] Time overlap(const TimeSet& other) const;
  [[nodiscard]] const std::vector<Interval>& intervals() const { return intervals_; }

  /// Of two settled sets. It is settled too.
  friend TimeSet united(const TimeSet& a, const TimeSet& b);

 private:
  std::vector<Interval> intervals_;
  Time length_ = 0;
  std::vector<Time> length_before_;  // Each interval, and the end.
};

}  // namespace tessera::analysis
