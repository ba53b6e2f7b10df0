#include "model/lanes.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <future>
#include <set>
#include <tessera/detail/threads.hpp>
#include <utility>

namespace tessera::viewer {
namespace {

int thread_count() { return detail::useful_threads(8); }

/// Calls `work` for each number below `count`.
void in_parallel(int count, const std::function<void(int)>& work) {
  std::atomic<int> next{0};
  const auto take = [&] {
    for (int i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < std::min(count, thread_count()); ++i) {
    others.push_back(std::async(std::launch::async, take));
  }
  take();
  for (auto& other : others) other.get();
}

}  // namespace

Lanes::Lanes(Trace trace)
    : trace_(std::move(trace)),
      task_count_(trace_.task_count()),
      nested_(trace_.scopes().size() > 1) {
  add_lanes();
  add_spans();
  in_parallel(size(), [this](int lane) { sort_row(lane); });
}

void Lanes::add_lanes() {
  const Machine& machine = trace_.machine();
  for (const Worker worker : machine.workers) {
    const int index = static_cast<int>(first_lane_.size());
    const int streams = std::clamp(worker.info().streams, 1, 256);
    first_lane_.push_back(size());
    for (int stream = 0; stream < streams; ++stream) {
      const std::string suffix = streams > 1 ? " / " + std::to_string(stream) : "";
      lanes_.push_back({worker.name() + suffix, index, stream});
    }
  }
  first_lane_.push_back(size());

  std::set<std::pair<int, int>> used;
  for (const Trace::Transfer& transfer : trace_.transfers()) {
    used.insert({transfer.from, transfer.to});
  }
  links_.assign(used.begin(), used.end());
  for (const auto& [from, to] : links_) {
    lanes_.push_back({machine.memories[from].name + " → " + machine.memories[to].name});
  }
  rows_.resize(lanes_.size());
}

// Calls `visit(task, from, piece, is_last)` for each span of the tasks in one of `parts` ranges.
template <class Visit>
void Lanes::each_span(int part, int parts, Visit visit) const {
  const auto border = [&](std::uint64_t i) { return static_cast<Node>(task_count_ * i / parts); };
  for (Node id = border(part), end = border(part + 1); id < end; ++id) {
    const Trace::Task task = trace_.task(id);
    const auto pauses = pauses_of(id);
    visit(task, task.started, Piece{id, 0}, pauses.empty());
    for (std::uint32_t number = 1; number <= pauses.size(); ++number) {
      const bool is_last = number == pauses.size();
      const Time from = pauses[number - 1].to;
      if (from != (is_last ? task.ended : pauses[number].from))
        visit(task, from, Piece{id, number}, is_last);
    }
  }
}

void Lanes::add_spans() {
  // Counting first lets each row be allocated once, and tells each thread where its spans go.
  struct alignas(64) Part {
    std::vector<std::size_t> spans;  // By lane: how many, and then where the next goes.
    std::size_t pieces = 0;          // Likewise.
    Time begin = INT64_MAX;
    Time end = INT64_MIN;
  };
  const int threads = thread_count();
  std::vector<Part> parts(threads);
  in_parallel(threads, [&](int index) {
    Part& part = parts[index];
    part.spans.resize(lanes_.size() + 8);  // The spare ones keep two threads off one cache line.
    each_span(index, threads, [&](const Trace::Task& task, Time, Piece piece, bool is_last) {
      ++part.spans[lane_of(task)];
      part.pieces += piece.number > 0 && !is_last ? 1 : 0;
      part.begin = std::min(part.begin, task.submitted);
      part.end = std::max(part.end, task.ended);
    });
  });

  begin_ = INT64_MAX;
  end_ = INT64_MIN;
  std::size_t pieces = 0;
  for (Part& part : parts) {
    begin_ = std::min(begin_, part.begin);
    end_ = std::max(end_, part.end);
    pieces += std::exchange(part.pieces, pieces);
  }
  pieces_.resize(pieces);
  for (const Trace::Transfer& moved : trace_.transfers()) {
    begin_ = std::min(begin_, moved.started);
    end_ = std::max(end_, moved.ended);
  }
  if (begin_ > end_) begin_ = end_ = 0;
  shift_ = std::bit_width(static_cast<std::uint64_t>(end_ - begin_ + 1) >> 32U);
  in_parallel(size(), [&](int lane) {
    std::size_t spans = 0;
    for (Part& part : parts) spans += std::exchange(part.spans[lane], spans);
    rows_[lane].entries.resize(spans);
  });

  in_parallel(threads, [&](int index) {
    Part& part = parts[index];
    each_span(index, threads, [&](const Trace::Task& task, Time from, Piece piece, bool is_last) {
      std::uint64_t item = piece.task + (piece.number > 0 ? task_count_ : 0);
      if (piece.number > 0 && !is_last) {
        item = std::uint64_t{2} * task_count_ + part.pieces;
        pieces_[part.pieces++] = piece;
      }
      const int lane = lane_of(task);
      rows_[lane].entries[part.spans[lane]++] = key_of(from) << 32U | item;
    });
  });
  std::uint32_t index = 0;
  for (const Trace::Transfer& moved : trace_.transfers()) {
    rows_[lane_of(moved)].entries.push_back(key_of(moved.started) << 32U | index++);
  }
}

void Lanes::sort_row(int lane) {
  Row& row = rows_[lane];
  auto& entries = row.entries;
  boost::sort::pdqsort_branchless(entries.begin(), entries.end());
  // Keys are coarse in a long run, so those that are equal are put in order by their spans.
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last = std::find_if(first, entries.end(),
                                   [&](std::uint64_t entry) { return (entry ^ *first) >> 32U; });
    if (last - first > 1) {
      std::sort(first, last, [&](std::uint64_t a, std::uint64_t b) {
        const Span left = decode(lane, a);
        const Span right = decode(lane, b);
        return std::tie(left.from, left.to, a) < std::tie(right.from, right.to, b);
      });
    }
    first = last;
  }

  row.busy_before.reserve(entries.size() / group + 1);
  Time sum = 0;
  for (std::size_t i = 0;; ++i) {
    if (i % group == 0) row.busy_before.push_back(sum);
    if (i == entries.size()) break;
    const Span next = span(lane, i);
    sum += next.to - next.from;
  }
}

int Lanes::lane_of(const Trace::Task& task) const {
  return std::min(first_lane_[task.worker] + task.stream, first_lane_[task.worker + 1] - 1);
}

int Lanes::lane_of(const Trace::Transfer& transfer) const {
  const auto link = std::ranges::lower_bound(links_, std::pair(transfer.from, transfer.to));
  return first_lane_.back() + static_cast<int>(link - links_.begin());
}

std::uint64_t Lanes::key_of(Time time) const {
  return static_cast<std::uint64_t>(std::clamp(time, begin_, end_ + 1) - begin_) >> shift_;
}

Span Lanes::decode(int lane, std::uint64_t entry) const {
  const auto item = static_cast<std::uint32_t>(entry);
  if (lanes_[lane].is_link()) {
    const Trace::Transfer& transfer = trace_.transfers()[item];
    return {transfer.started, transfer.ended, item};
  }
  if (item < task_count_) {
    const Trace::Task task = trace_.task(item);
    const auto pauses = pauses_of(item);
    return {task.started, pauses.empty() ? task.ended : pauses[0].from, item};
  }
  if (const Node id = item - task_count_; id < task_count_) {
    return {pauses_of(id).back().to, trace_.task(id).ended, id};
  }
  const auto [id, number] = pieces_[item - 2 * task_count_];
  const auto pauses = pauses_of(id);
  return {pauses[number - 1].to, pauses[number].from, id};
}

Span Lanes::span(int lane, std::size_t index) const {
  return decode(lane, rows_[lane].entries[index]);
}

// The first span from `first` on that starts at `time` or later. It gallops, since a frame's
// searches each end near where the last did.
std::size_t Lanes::search(int lane, Time time, std::size_t first) const {
  const auto& entries = rows_[lane].entries;
  const std::uint64_t key = key_of(time);
  const auto is_before = [&](std::uint64_t entry) {
    return entry >> 32U != key ? entry >> 32U < key : decode(lane, entry).from < time;
  };
  std::size_t step = 1;
  while (first + step <= entries.size() && is_before(entries[first + step - 1])) {
    first += step;
    step *= 2;
  }
  const std::uint64_t* last = entries.data() + std::min(first + step - 1, entries.size());
  return std::partition_point(entries.data() + first, last, is_before) - entries.data();
}

std::size_t Lanes::count_before(int lane, Time time) const { return search(lane, time, 0); }

std::optional<Span> Lanes::span_at(int lane, Time time, Time slack) const {
  const std::size_t after = count_before(lane, time + 1);
  std::optional<Span> nearest;
  // Transfers may overlap, so an earlier one can cover the time too.
  for (std::size_t i = after - std::min(after, group); i <= after && i < span_count(lane); ++i) {
    const Span candidate = span(lane, i);
    const Time distance = std::max({candidate.from - time, time - candidate.to, Time{0}});
    if (distance > slack) continue;
    slack = distance;
    nearest = candidate;
  }
  return nearest;
}

Span Lanes::gap_at(int lane, Time time) const {
  const std::size_t after = count_before(lane, time + 1);
  const Time from = after == 0 ? begin_ : span(lane, after - 1).to;
  return {from, std::max(from, after == span_count(lane) ? end_ : span(lane, after).from)};
}

Time Lanes::busy_before(int lane, std::size_t index) const {
  Time sum = rows_[lane].busy_before[index / group];
  for (std::size_t i = index - index % group; i < index; ++i) {
    const Span next = span(lane, i);
    sum += next.to - next.from;
  }
  return sum;
}

Time Lanes::busy(int lane, Time from, Time to) const {
  const auto until = [&](Time time) -> Time {
    const std::size_t count = count_before(lane, time);
    if (count == 0) return 0;
    return busy_before(lane, count) - std::max<Time>(span(lane, count - 1).to - time, 0);
  };
  return std::clamp<Time>(until(to) - until(from), 0, to - from);
}

// The crowd's whole groups have exact sums, and stand for it. Without any, a few of its spans do.
Time Lanes::estimate_busy(int lane, std::size_t first, std::size_t count) const {
  constexpr std::size_t most_samples = 6;
  const std::size_t low = (first + group - 1) / group;
  const std::size_t high = (first + count) / group;
  const std::size_t samples = high > low ? (high - low) * group : std::min(count, most_samples);
  Time sum = high > low ? rows_[lane].busy_before[high] - rows_[lane].busy_before[low] : 0;
  for (std::size_t i = 0; high <= low && i < samples; ++i) {
    const Span sample = span(lane, first + i * count / samples);
    sum += sample.to - sample.from;
  }
  return static_cast<Time>(static_cast<double>(sum) * static_cast<double>(count) /
                           static_cast<double>(samples));
}

void Lanes::blocks(int lane, Time from, Time to, Time column, std::vector<Block>& found) const {
  found.clear();
  column = std::max<Time>(column, 1);
  const auto length = [](const Span& span) { return span.to - span.from; };
  std::size_t index = count_before(lane, from);
  for (std::size_t i = index - std::min(index, group); i < index; ++i) {
    if (const Span earlier = span(lane, i); earlier.to > from) found.push_back({earlier});
  }

  while (index < span_count(lane)) {
    const Span first = span(lane, index);
    if (first.from > to) break;
    // Columns are fixed in time, not on the screen, so that crowds do not flicker in a pan.
    const Time column_end = first.from - (first.from - begin_) % column + column;
    const std::size_t end = search(lane, column_end, index + 1);
    const Span last = end - index > 1 ? span(lane, end - 1) : first;
    // The last span of a column may reach far beyond it, and is then a block of its own.
    const bool last_is_wide = length(last) > column;
    const std::size_t count = end - index - (last_is_wide ? 1 : 0);

    if (count == 1) found.push_back({first});
    if (count > 1) {
      const Span middle = span(lane, index + count / 2);
      const Time until = std::max(first.to, (last_is_wide ? span(lane, end - 2) : last).to);
      const Time filled = estimate_busy(lane, index, count);
      const float busy = static_cast<float>(filled) / static_cast<float>(until - first.from + 1);
      found.push_back({{first.from, until, middle.item}, count, std::min(busy, 1.0F)});
    }
    if (last_is_wide) found.push_back({last});
    index = end;
  }
}

}  // namespace tessera::viewer
