// The report's figures, on traces whose answers are worked out here.
#include "analysis.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "sketch.hpp"

namespace tessera::testing {
namespace {

using analysis::analyse;
using analysis::Report;
using ::testing::HasSubstr;
using Times = std::array<long, 4>;

long ns(double seconds) { return std::lround(seconds * 1e9); }

Times times(const analysis::WorkerTime& worker) {
  return {ns(worker.running), ns(worker.waiting_for_transfers), ns(worker.idle_with_tasks_ready),
          ns(worker.idle_with_none_ready)};
}

void add_timed(Sketch& sketch, TracedTask task, std::int64_t submitted, std::int64_t started,
               std::int64_t ended) {
  task.submitted = submitted;
  task.started = started;
  task.ended = ended;
  sketch.add(task);
}

Report diamond() {
  using enum Mode;
  Sketch sketch;
  sketch.next("split", 0, 0, 100, {use(write, 1)});
  sketch.next("half", 0, 100, 400, {use(read, 1), use(write, 2)});
  sketch.next("half", 1, 150, 250, {use(read, 1), use(write, 3)});
  sketch.next("merge", 1, 420, 500, {use(read, 2), use(read, 3)});
  return analyse(sketch.finish(9000));
}

TEST(TraceAnalysis, Diamond) {
  const Report report = diamond();
  EXPECT_EQ(report.tasks, 4U);
  EXPECT_EQ(ns(report.makespan), 500);
  EXPECT_EQ(ns(report.critical_path), 480);
  EXPECT_EQ(ns(report.work_bound), 290);
  EXPECT_EQ(ns(report.lower_bound), 480);
  EXPECT_EQ(report.path, (Nodes{0, 1, 3}));
  EXPECT_EQ(times(report.workers[0]), (Times{400, 0, 20, 80}));
  EXPECT_EQ(times(report.workers[1]), (Times{180, 0, 70, 250}));
  EXPECT_EQ(times(report.workers[2]), (Times{0, 0, 0, 500}));
}

TEST(TraceAnalysis, TextOfTheDiamond) {
  EXPECT_EQ(to_text(diamond()), R"(4 tasks on 3 workers, policy heft

Advice: A chain of 3 dependent tasks takes 96% of the run and leaves workers idle: cut
'half' into tasks that can run side by side, with smaller tiles, or with read or reduce
where a write is not needed.

Makespan       500 ns  100.0%  from the first submit to the last end
Lower bound    480 ns   96.0%  the greater of the next two
Critical path  480 ns   96.0%  the longest chain of dependent work, 3 tasks
Work bound     290 ns   58.0%  580 ns of work, shared evenly within each kind of worker

Lost time           210 ns  42.0%  in which the average cpu worker ran no task
  Dependencies      165 ns  33.0%  the remaining tasks waited for running ones
  Imbalance              0   0.0%  the work lay with other workers
  Transfers              0   0.0%  data was on the way
  Slow submission        0   0.0%  the program had not yet submitted what could run
  Runtime overhead   45 ns   9.0%  a task was being handed over, or was too short to move

Worker  Tasks        Running  Waiting for data  Idle, tasks ready  Idle, none ready
cpu0        2  400 ns  80.0%          0   0.0%       20 ns   4.0%      80 ns  16.0%
cpu1        2  180 ns  36.0%          0   0.0%       70 ns  14.0%     250 ns  50.0%
cuda0       0       0   0.0%          0   0.0%           0   0.0%     500 ns 100.0%

Kernel  On   Tasks   Total  Share    Mean  Deviation  Shortest  Longest
half    cpu      2  400 ns  69.0%  200 ns     100 ns    100 ns   300 ns
split   cpu      1  100 ns  17.2%  100 ns          0    100 ns   100 ns
merge   cpu      1   80 ns  13.8%   80 ns          0     80 ns    80 ns

On the critical path  Tasks    Time  Share
half                      1  300 ns  62.5%
split                     1  100 ns  20.8%
merge                     1   80 ns  16.7%
)");
}

TEST(TraceAnalysis, StreamsOverlapAndTransfersAreWaitedFor) {
  using enum Mode;
  Sketch sketch;
  sketch.next("k", 0, 0, 100, {use(write, 1)});
  sketch.writer.lane(2).add(TracedTransfer{1, 0, 0, 1, 4000, 110, 150});
  sketch.writer.lane(2).add(TracedTransfer{2, 0, 0, 1, 1000, 140, 160});  // For no task.
  sketch.next("k", Sketch::gpu, 160, 400, {use(read, 1)});
  sketch.add({.name = "k",
              .sequence = 2,
              .worker = Sketch::gpu,
              .stream = 1,
              .started = 200,
              .ended = 500},
             {use(read, 1)});
  sketch.writer.lane(2).add(TracedTransfer{1, 0, 1, 0, 8, 550, 600});
  const Report report = analyse(sketch.finish());
  EXPECT_EQ(ns(report.makespan), 600);
  EXPECT_EQ(times(report.workers[2]), (Times{340, 40, 20, 200}));
  EXPECT_EQ(ns(report.work_bound), 270);
  ASSERT_EQ(report.kernels.size(), 2U);
  EXPECT_EQ(report.kernels[0].kind, "cuda");
  EXPECT_EQ(ns(report.kernels[0].total), 540);
  ASSERT_EQ(report.links.size(), 2U);
  const analysis::LinkTraffic& up = report.links[0];
  EXPECT_EQ(std::tuple(up.from, up.to, up.transfers, up.bytes, ns(up.busy)),
            std::tuple("host", "cuda0", 2U, 5000, 50));
  EXPECT_THAT(to_text(report), HasSubstr("host -> cuda0"));
}

/// On one worker, a parent works for 10 before each of two children, and for 10 after them.
Report family(bool waits_for_first) {
  Sketch sketch;
  add_timed(sketch, {.name = "child", .scope = 1, .sequence = 0}, 10, 10, 110);
  add_timed(sketch, {.name = "child", .scope = 1, .sequence = 1}, 120, 120, 170);
  sketch.writer.lane(0).add(TracedPause{1, 10, 110, waits_for_first});
  sketch.writer.lane(0).add(TracedPause{1, 120, 170});
  add_timed(sketch, {.name = "parent", .child_scope = 1}, 0, 0, 180);
  return analyse(sketch.finish());
}

TEST(TraceAnalysis, ParentsTimeIsCountedOnce) {
  const Report report = family(true);
  EXPECT_EQ(ns(report.work), 180);
  EXPECT_EQ(times(report.workers[0]), (Times{180, 0, 0, 0}));
  EXPECT_EQ(ns(report.critical_path), 180);
  EXPECT_EQ(report.path, (Nodes{0, 1, 2}));
  EXPECT_EQ(ns(report.path_shares.at(0).time), 150);
  EXPECT_EQ(ns(report.path_shares.at(1).time), 30);
}

TEST(TraceAnalysis, LendingTheWorkerOrdersNothing) {
  const Report report = family(false);
  EXPECT_EQ(ns(report.critical_path), 120);
  EXPECT_EQ(report.path, (Nodes{0, 1}));
}

TEST(TraceAnalysis, PathGoesThroughAJoin) {
  Sketch sketch;
  for (int i = 0; i < 8; ++i)
    sketch.next("r", 0, 100 * i, 100 * i + (i == 3 ? 90 : 10), {use(Mode::read, 1)});
  sketch.next("c", 0, 800, 805, {use(Mode::commute, 1)});
  const Report report = analyse(sketch.finish());
  EXPECT_EQ(ns(report.critical_path), 95);
  EXPECT_EQ(report.path, (Nodes{3, 8}));
}

TEST(TraceAnalysis, NoTasks) {
  const Report report = analyse(Sketch().finish(100));
  EXPECT_EQ(report.makespan, 0);
  EXPECT_EQ(report.lower_bound, 0);
  EXPECT_EQ(to_text(report), "0 tasks on 3 workers, policy heft\n");
}

// The times are not even those of a possible run.
TEST(TraceAnalysis, BoundsHoldAndPartsAddUpWhateverTheTimes) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const auto time = [&] { return static_cast<std::int64_t>(random() % 2000); };
    Sketch sketch;
    std::vector<bool> busy(2100);
    for (unsigned i = 0; i < 40; ++i) {
      const std::int64_t started = time();
      const TracedTask task{.name = "t",
                            .scope = random() % (i / 8 + 1),
                            .sequence = i,
                            .child_scope = i + 1,
                            .worker = static_cast<int>(random() % 3),
                            .submitted = time(),
                            .started = started,
                            .ended = started + time() / 20};
      sketch.add(task, {use(static_cast<Mode>(random() % 4), random() % 3)});
      if (task.worker == 1) {
        std::fill(busy.begin() + started, busy.begin() + task.ended, true);
      } else {
        sketch.writer.lane(0).add(TracedPause{i + 1, started + time() / 40, time()});
      }
      sketch.writer.lane(0).add(TracedTransfer{random() % 3, 0, 0, 1, 8, time(), time()});
    }
    const Report report = analyse(sketch.finish());
    EXPECT_LE(report.critical_path, report.lower_bound);
    EXPECT_LE(report.lower_bound, report.makespan);
    EXPECT_EQ(ns(report.workers[1].running), std::ranges::count(busy, true));
    for (const analysis::WorkerTime& worker : report.workers) {
      const Times parts = times(worker);
      EXPECT_GE(std::ranges::min(parts), 0);
      EXPECT_EQ(parts[0] + parts[1] + parts[2] + parts[3], ns(report.makespan));
    }
    long shares = 0;
    for (const analysis::PathShare& share : report.path_shares) shares += ns(share.time);
    EXPECT_EQ(shares, ns(report.critical_path));
  }
}

TEST(TraceAnalysis, NamesStayText) {
  using analysis::printable;
  EXPECT_EQ(printable("say \"%s\" {} <b> größe 行列"), "say \"%s\" {} <b> größe 行列");
  EXPECT_EQ(printable("a\x1b[2J\r\n\\"), R"(a\x1b[2J\r\n\\)");
  EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xae"), R"(\x9b \u202e)");
  EXPECT_EQ(printable(std::string("\0\xff", 2)), R"(\x00\xff)");
  EXPECT_EQ(printable("\xe2(abc \xf0\x9f"), R"(\xe2(abc \xf0\x9f)");
}

TEST(TraceAnalysis, TextIsShortForManyLongNames) {
  Sketch sketch;
  for (int i = 0; i < 1500; ++i) {
    sketch.next(std::string(300, 'n') + std::to_string(i), 0, 2000 * i, 2001 * i + 1,
                {use(Mode::write, 1)});
  }
  const Report report = analyse(sketch.finish());
  EXPECT_EQ(report.kernels.size(), 1500U);
  EXPECT_THAT(to_text(report), HasSubstr("(1,480 more)"));
  EXPECT_THAT(to_text(report), HasSubstr("nnn1499 "));
  EXPECT_LT(to_text(report).size(), 6000U);
}

}  // namespace
}  // namespace tessera::testing
