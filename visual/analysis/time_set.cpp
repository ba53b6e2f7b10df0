#include "time_set.hpp"

#include <functional>
#include <utility>

namespace tessera::analysis {

/// Takes intervals in the order of their starts, and joins those that touch.
class TimeSet::Writer {
 public:
  Writer(Time from, Time to) : open_{from, to} {}

  void add(Time from, Time to) {
    if (from > open_.to) {
      close();
      open_.from = from;
    }
    open_.to = std::max(open_.to, to);
  }

  Run finish() {
    close();
    return std::move(run_);
  }

 private:
  // More marks take memory, and fewer make a search read further.
  static constexpr std::size_t intervals_a_mark = 32;

  void close() {
    if (count_ != 0 && count_ % intervals_a_mark == 0)
      run_.marks.push_back({run_.bytes.size(), last_to_, run_.length});
    ++count_;
    put(open_.from - std::exchange(last_to_, open_.to));
    put(open_.to - open_.from);
    run_.length += open_.to - open_.from;
  }

  void put(Time number) {
    auto bits = static_cast<std::uint64_t>(number);
    for (; bits >= 0x80; bits >>= 7U) run_.bytes.push_back(static_cast<std::uint8_t>(bits | 0x80U));
    run_.bytes.push_back(static_cast<std::uint8_t>(bits));
  }

  Run run_;
  Interval open_;
  Time last_to_ = 0;
  std::size_t count_ = 0;
};

void TimeSet::pack() {
  if (!std::ranges::is_sorted(loose_, {}, &Interval::from))
    std::ranges::sort(loose_, {}, &Interval::from);
  Writer writer(loose_[0].from, loose_[0].to);
  for (const auto [from, to] : loose_) writer.add(from, to);
  runs_.push_back(writer.finish());
  runs_.back().bytes.shrink_to_fit();
  loose_.clear();
}

TimeSet::Run TimeSet::merge(std::vector<Reader> readers) {
  std::ranges::make_heap(readers, std::greater{}, &Reader::from);
  Writer writer(readers[0].from, readers[0].to);
  while (!readers.empty()) {
    std::ranges::pop_heap(readers, std::greater{}, &Reader::from);
    // Runs seldom interleave, so this usually takes a whole one.
    Reader& first = readers.back();
    const Time limit = readers.size() > 1 ? readers[0].from : INT64_MAX;
    for (; !first.done && first.from <= limit; first.next()) writer.add(first.from, first.to);
    if (first.done) {
      readers.pop_back();
    } else {
      std::ranges::push_heap(readers, std::greater{}, &Reader::from);
    }
  }
  return writer.finish();
}

void TimeSet::settle() {
  if (!loose_.empty()) pack();
  loose_.shrink_to_fit();
  if (runs_.size() <= 1) return;
  runs_[0] = merge(std::vector<Reader>(runs_.begin(), runs_.end()));
  runs_.resize(1);
}

TimeSet united(const TimeSet& a, const TimeSet& b) {
  if (a.runs_.empty() || b.runs_.empty()) return a.runs_.empty() ? b : a;
  TimeSet both;
  both.runs_.push_back(TimeSet::merge({TimeSet::Reader(a.runs_[0]), TimeSet::Reader(b.runs_[0])}));
  return both;
}

TimeSet::Time TimeSet::overlap(const TimeSet& other) const {
  if (runs_.empty()) return 0;
  const Run& run = runs_[0];
  Reader reader(run);
  auto mark = run.marks.begin();
  // The times that are asked for increase, so each search goes on from where the last stopped.
  const auto length_before = [&](Time time) {
    if (mark != run.marks.end() && mark->to <= time) {
      mark = std::ranges::upper_bound(mark, run.marks.end(), time, {}, &Mark::to);
      reader = Reader(run, mark[-1]);
    }
    while (!reader.done && reader.to <= time) reader.next();
    return reader.before + (reader.done ? 0 : std::max<Time>(0, time - reader.from));
  };
  Time shared = 0;
  other.each([&](Time from, Time to) {
    shared -= length_before(from);
    shared += length_before(to);
  });
  return shared;
}

}  // namespace tessera::analysis
