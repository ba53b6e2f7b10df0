#include "time_set.hpp"

#include <boost/sort/spreadsort/integer_sort.hpp>

namespace tessera::analysis {

TimeSet united(const TimeSet& a, const TimeSet& b) {
  TimeSet both;
  auto next = b.intervals_.begin();
  for (const TimeSet::Interval interval : a.intervals_) {
    for (; next != b.intervals_.end() && next->from < interval.from; ++next) {
      both.add(next->from, next->to);
    }
    both.add(interval.from, interval.to);
  }
  for (; next != b.intervals_.end(); ++next) both.add(next->from, next->to);
  both.settle();
  return both;
}

void TimeSet::settle() {
  // A radix sort, which keeps the analysis linear.
  if (!std::ranges::is_sorted(intervals_, {}, &Interval::from)) {
    boost::sort::spreadsort::integer_sort(
        intervals_.begin(), intervals_.end(),
        [](const Interval& interval, unsigned shift) { return interval.from >> shift; },
        [](const Interval& a, const Interval& b) { return a.from < b.from; });
  }
  std::size_t kept = 0;
  for (const Interval interval : intervals_) {
    if (kept != 0 && interval.from <= intervals_[kept - 1].to) {
      intervals_[kept - 1].to = std::max(intervals_[kept - 1].to, interval.to);
    } else {
      intervals_[kept++] = interval;
    }
  }
  intervals_.resize(kept);
  length_ = 0;
  for (const Interval interval : intervals_) length_ += interval.to - interval.from;
}

void TimeSet::prepare_overlaps() {
  length_before_.resize(intervals_.size() + 1);
  for (std::size_t i = 0; i < intervals_.size(); ++i) {
    length_before_[i + 1] = length_before_[i] + intervals_[i].to - intervals_[i].from;
  }
}

TimeSet::Time TimeSet::overlap(const TimeSet& other) const {
  auto next = intervals_.begin();
  // The times that are asked for increase, so each search gallops on from where the last stopped.
  const auto length_before = [&](Time time) {
    const auto is_over = [&](const Interval& interval) { return interval.to <= time; };
    std::ptrdiff_t stride = 1;
    for (; stride < intervals_.end() - next && is_over(next[stride]); stride *= 2) next += stride;
    next = std::partition_point(next, next + std::min(stride, intervals_.end() - next), is_over);
    const Time begun = next == intervals_.end() ? 0 : std::max<Time>(0, time - next->from);
    return length_before_[static_cast<std::size_t>(next - intervals_.begin())] + begun;
  };
  Time shared = 0;
  for (const Interval interval : other.intervals_) {
    shared -= length_before(interval.from);
    shared += length_before(interval.to);
  }
  return shared;
}

}  // namespace tessera::analysis
