// A set of moments, such as those at which a worker was busy.
#pragma once

#include <algorithm>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::analysis {

class TimeSet {
 public:
  using Time = Trace::Time;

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
  void add(const TimeSet& other);

  /// Sorts and merges the intervals. The members below need that to have been done.
  void settle();

  [[nodiscard]] Time length() const { return length_before_.back(); }
  /// The length of what this set shares with another. Quick if this is the larger.
  [[nodiscard]] Time overlap(const TimeSet& other) const;

 private:
  struct Interval {
    Time from;
    Time to;
  };

  std::vector<Interval> intervals_;
  std::vector<Time> length_before_{0};  // Each interval, and the end.
};

}  // namespace tessera::analysis
