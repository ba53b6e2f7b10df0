// What the viewer asks: the index, the reasons for a start or a gap, curves, steps and differences.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "explain.hpp"
#include "planned.hpp"
#include "plots.hpp"
#include "time_set.hpp"

namespace tessera::testing {
namespace {

using namespace analysis;  // NOLINT(google-build-using-namespace)
using ::testing::HasSubstr;
using Node = Trace::Node;
using Values = std::vector<double>;

TEST(TimeSet, AgreesWithATableOfMoments) {
  constexpr int moments = 400'000;
  std::mt19937 random(1);
  std::array<TimeSet, 2> sets;
  std::vector<unsigned> holders(moments);
  for (int i = 0; i < 30'000; ++i) {
    const unsigned which = i % 50 == 0 ? 1 : 0;
    const int from = static_cast<int>(random() % (moments - 300));
    const int to = from + static_cast<int>(random() % (which == 1 ? 300 : 10));
    sets[which].add(from - 1000, to - 1000);
    for (int moment = from; moment < to; ++moment) holders[moment] |= 1U << which;
  }
  for (TimeSet& set : sets) set.settle();
  const auto count = [&](unsigned bits) { return std::ranges::count(holders, bits); };
  EXPECT_EQ(sets[0].length(), count(1) + count(3));
  EXPECT_EQ(sets[0].overlap(sets[1]), count(3));
  EXPECT_EQ(sets[1].overlap(sets[0]), count(3));
  EXPECT_EQ(united(sets[0], sets[1]).length(), moments - count(0));
  EXPECT_EQ(sets[0].overlap(TimeSet()), 0);
}

TEST(TaskIndex, EdgesAgreeWithTheTrace) {
  const Trace trace = random_trace(1, 900, 1'000'000);
  ASSERT_GT(trace.node_count(), trace.task_count());
  const TaskIndex index(trace);
  std::vector<std::set<Node>> after(trace.task_count());
  for (Node id = 0; id < trace.task_count(); ++id) {
    std::set<Node> before;
    for (const Node node : trace.predecessors(id)) {
      for (const Node task : trace.is_join(node) ? trace.predecessors(node) : std::span(&node, 1)) {
        before.insert(task);
        after[task].insert(id);
      }
    }
    ASSERT_EQ(index.predecessors(id), Nodes(before.begin(), before.end()));
    ASSERT_EQ(index.predecessors(id, 2).size(), std::min<std::size_t>(2, before.size()));
  }
  for (Node id = 0; id < trace.task_count(); ++id) {
    Nodes expected(after[id].begin(), after[id].end());
    ASSERT_EQ(index.successors(id), expected);
    expected.resize(std::min<std::size_t>(2, expected.size()));
    ASSERT_EQ(index.successors(id, 2), expected);
  }
}

TEST(TaskIndex, StretchesAgreeWithAFullSearch) {
  const Trace trace = random_trace(2, 900, 1'000'000);
  const TaskIndex index(trace);
  for (Trace::Time time = 20'000; time < 980'000; time += 9973) {
    const int worker = static_cast<int>(time % 3);
    const int stream = worker == Sketch::gpu ? static_cast<int>(time % 2) : -1;
    Trace::Time before = 0;
    Trace::Time after = INT64_MAX;
    for (Node id = 0; id < trace.task_count(); ++id) {
      const Trace::Task task = trace.task(id);
      if (task.worker != worker || (stream >= 0 && task.stream != stream)) continue;
      if (task.outcome == Trace::Outcome::cancelled) continue;
      Trace::Time from = task.started;
      const auto stretch = [&](Trace::Time to) {
        if (from < time) before = std::max(before, to);
        if (from >= time) after = std::min(after, from);
      };
      for (const Trace::Pause pause : trace.pauses(id)) {
        stretch(pause.from);
        from = pause.to;
      }
      stretch(task.ended);
    }
    ASSERT_EQ(index.stretch_before(worker, stream, time).to, before);
    const TaskIndex::Stretch next = index.stretch_after(worker, stream, time);
    ASSERT_EQ(next.task == Trace::no_task ? INT64_MAX : next.from, after);
    const WhyIdle why = why_idle(index, worker, time, stream);
    ASSERT_LE(why.from, time);
    ASSERT_GT(why.to, time);
  }
}

/// Each task starts for a different reason.
TaskIndex reasons() {
  Sketch sketch;
  sketch.writer.lane(0).add(TracedStore{1, "x", "vector", 1, {4096, 1, 1}, {4096, 1, 1}});
  submit_at(sketch, 10 * us, "k", 0, 11 * us, 100 * us, {use(Mode::write, 1)});
  submit_at(sketch, 10 * us, "k", 0, 100 * us, 200 * us, {use(Mode::commute, 2)});
  submit_at(sketch, 10 * us, "k", 1, 202 * us, 300 * us, {use(Mode::commute, 2)});
  submit_at(sketch, 10 * us, "k", 0, 303 * us, 400 * us, {use(Mode::read, 1), use(Mode::read, 2)});
  submit_at(sketch, 10 * us, "g", Sketch::gpu, 150 * us, 160 * us, {use(Mode::read, 1)});
  submit_at(sketch, 500 * us, "k", 0, 500 * us, 600 * us);
  sketch.writer.lane(2).add(TracedTransfer{1, 0, 0, 1, 4096, 110 * us, 150 * us});
  sketch.writer.lane(2).add(TracedTransfer{1, 0, 1, 0, 4096, 610 * us, 650 * us});
  return TaskIndex(sketch.finish(700 * us));
}

TEST(Explain, WhyATaskStarted) {
  using enum WhyStarted::Reason;
  const TaskIndex index = reasons();
  const auto check = [&](Node task, WhyStarted::Reason reason, Node other, const char* text) {
    const WhyStarted why = why_started(index, task);
    EXPECT_EQ(why.reason, reason) << why.text;
    EXPECT_EQ(why.task, other);
    EXPECT_THAT(why.text, HasSubstr(text));
  };
  check(0, submitted, Trace::no_task, "1 us after it was submitted");
  check(1, worker_busy, 0, "ready for 90 us, but cpu0 was busy");
  check(2, commute, 1, "k #1, with which it commutes");
  check(3, predecessor, 2, "from k #2 on cpu1. It started 3 us after");
  check(4, transfer, Trace::no_task, "4 KiB of x from host");
  EXPECT_EQ(why_started(index, 4).last_input, 0U);
}

TEST(Explain, WhyAWorkerWasIdle) {
  using enum WhyIdle::Reason;
  const TaskIndex index = reasons();
  const auto check = [&](int worker, int time, WhyIdle::Reason reason, Node task,
                         Node awaited = Trace::no_task) {
    const WhyIdle why = why_idle(index, worker, time * us);
    EXPECT_EQ(std::tuple(why.reason, why.task, why.awaited), std::tuple(reason, task, awaited))
        << why.text;
  };
  check(0, 5, outside, Trace::no_task);
  check(0, 10, overhead, 0);
  check(0, 50, not_idle, 0);
  check(1, 150, dependency, 2, 1);
  check(0, 250, dependency, 3, 2);
  check(0, 450, submission, 5);
  check(1, 550, no_more_work, Trace::no_task);
  check(0, 620, transfer, Trace::no_task);
  check(Sketch::gpu, 50, dependency, 4, 0);
  check(Sketch::gpu, 120, transfer, 4);
  const WhyIdle gap = why_idle(index, 0, 250 * us);
  EXPECT_EQ(std::pair(gap.from, gap.to), std::pair(200 * us, 303 * us));
}

TEST(Explain, ReadyTaskThatStayedWithABusyWorker) {
  for (const auto& [length, reason] :
       {std::pair(100 * us, WhyIdle::Reason::imbalance), {100, WhyIdle::Reason::overhead}}) {
    Sketch sketch;
    sketch.next("k", 0, 0, length);
    sketch.next("k", 0, length, 2 * length);
    const WhyIdle why = why_idle(TaskIndex(sketch.finish()), 1, 50);
    EXPECT_EQ(why.reason, reason);
    EXPECT_EQ(why.task, 1U);
  }
}

TEST(Explain, ParentThatWaitsForAChildElsewhere) {
  Sketch sketch;
  sketch.add(
      {.name = "child", .scope = 1, .worker = 1, .submitted = 10, .started = 10, .ended = 90});
  sketch.writer.lane(0).add(TracedPause{1, 20, 95});
  sketch.add({.name = "parent", .child_scope = 1, .ended = 100});
  const TaskIndex index(sketch.finish());
  const WhyIdle why = why_idle(index, 0, 50);
  EXPECT_EQ(std::tuple(why.task, why.awaited, why.from, why.to), std::tuple(0U, 1U, 20, 95));
  EXPECT_THAT(why_idle(index, 1, 5).text, HasSubstr("by its parent, parent #0"));
}

/// A grid of 10 cells of 8 bytes, in tiles of 4.
Trace three_tiles() {
  Sketch sketch;
  sketch.writer.lane(0).add(TracedStore{1, "grid", "grid", 8, {10, 1, 1}, {4, 1, 1}});
  sketch.next("a", 0, 0, 100,
              {use(Mode::write, 2), use(Mode::write, 1, 0), use(Mode::write, 1, 0)});
  sketch.next("a", 1, 50, 200, {use(Mode::write, 1, 2)});
  sketch.next("b", 0, 100, 300, {use(Mode::write, 1, 0)});
  sketch.next("a", Sketch::gpu, 300, 400, {use(Mode::read, 1, 0)});
  sketch.next("c", 0, 400, 400, {use(Mode::write, 2)});
  return sketch.finish();
}

TEST(Plots, Curves) {
  const Curves all = curves(TaskIndex(three_tiles()), 4);
  EXPECT_EQ(all.ready.series.at(0).values, (Values{0.5, 1, 1, 1}));
  EXPECT_EQ(all.use.series.at(0).values, (Values{0.75, 1, 0.5, 0}));
  EXPECT_EQ(all.use.series.at(1).values, (Values{0, 0, 0, 0.5}));
  EXPECT_EQ(all.memory.series.at(0).values, (Values{40, 48, 32, 0}));
  EXPECT_EQ(all.memory.series.at(1).values, (Values{0, 0, 0, 32}));
  EXPECT_EQ(all.memory.y.high, 50);
  EXPECT_EQ(curves(TaskIndex(Sketch().finish()), 2).ready.series.at(0).values, (Values{0, 0}));
}

TEST(Plots, StepsAndRanks) {
  const Trace trace = three_tiles();
  EXPECT_EQ(steps(trace), (Nodes{0, 0, 1, 2, 1}));
  const std::vector<std::uint32_t> ranks = rank_names(trace, analyse(trace));
  EXPECT_EQ(ranks[trace.task(0).name], 0U);
  EXPECT_EQ(ranks[trace.task(4).name], 2U);
}

TEST(Plots, HistogramsCountEachTaskWhereItsTimeLies) {
  const Trace trace = random_trace(3, 300, 1'000'000);
  const Report report = analyse(trace);
  const std::vector<plot::Plot> plots = histograms(trace, report.kernels, 16);
  ASSERT_EQ(plots.size(), 4U);
  for (std::size_t i = 0; i < plots.size(); ++i) {
    const KernelStatistics& kernel = report.kernels[i];
    const Values& bars = plots[i].series.at(0).values;
    EXPECT_EQ(std::reduce(bars.begin(), bars.end()), static_cast<double>(kernel.tasks));
    EXPECT_GT(bars.at(static_cast<std::size_t>(16 * plots[i].x.place(kernel.longest))), 0);
  }
}

TEST(Plots, TicksAreRoundAndDistinct) {
  const auto labels = [](plot::Axis axis, int most) {
    std::string all;
    for (const plot::Tick& tick : axis.ticks(most)) all += tick.label + ";";
    return all;
  };
  using enum plot::Unit;
  EXPECT_EQ(labels({seconds, 0, 0.0123}, 4), "0;5 ms;10 ms;");
  EXPECT_EQ(labels({seconds, 2.000001, 2.000003}, 3), "2.000001 s;2.000002 s;2.000003 s;");
  EXPECT_EQ(labels({count, 0, 2}, 6), "0;1;2;");
  EXPECT_EQ(labels({fraction, 0, 1}, 3), "0;50%;100%;");
  EXPECT_EQ(labels({bytes, 0, 4 << 20}, 3), "0;2 MiB;4 MiB;");
  EXPECT_EQ(labels({seconds, 4e-7, 6e-6, true}, 4), "500 ns;1 us;2 us;5 us;");
  EXPECT_EQ(labels({seconds, 1e-9, 1, true}, 4), "1 ns;1 us;1 ms;1 s;");
  EXPECT_EQ(labels({seconds, 1, 1}, 4), "");
  EXPECT_EQ(plot::format(999.6e-6, seconds), "1 ms");
  EXPECT_EQ(plot::format(-12345, count), "-12,345");
}

TEST(Difference, KernelByKernel) {
  Sketch sketch;
  sketch.next("a", 0, 0, 300);
  sketch.next("new", 1, 0, 120);
  const std::vector<KernelDifference> rows =
      difference(analyse(three_tiles()), analyse(sketch.finish()));
  std::vector<std::pair<std::string, long>> changes;
  changes.reserve(rows.size());
  for (const KernelDifference& row : rows) changes.emplace_back(row.name, ns(row.change()));
  EXPECT_EQ(changes, (decltype(changes){{"b", -200}, {"new", 120}, {"a", -50}, {"c", 0}}));
  EXPECT_EQ(rows[2].first.tasks, 3U);
  EXPECT_EQ(ns(rows[2].second.mean), 300);
}

}  // namespace
}  // namespace tessera::testing
