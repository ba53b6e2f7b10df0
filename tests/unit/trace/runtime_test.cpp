// The traces of real runs.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <stdexcept>
#include <tessera/tessera.hpp>

#include "analysis.hpp"
#include "sketch.hpp"
#include "support/test_device.hpp"

namespace tessera::testing {
namespace {

using Names = std::vector<std::string_view>;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr auto add_one = [](long& value) { ++value; };
constexpr auto look = [](const long&) {};

Names names(const Trace& trace) {
  Names all;
  for (Trace::Node id = 0; id < trace.task_count(); ++id)
    all.push_back(trace.name(trace.task(id).name));
  return all;
}

/// On CPU workers: tasks follow their predecessors, lie within their parents, and never overlap.
void expect_possible(const Trace& trace) {
  std::map<int, Trace::Time> own_times;
  for (Trace::Node id = 0; id < trace.task_count(); ++id) {
    const Trace::Task task = trace.task(id);
    if (task.outcome != Trace::Outcome::cancelled) own_times[task.worker] += trace.own_time(id);
    ASSERT_GE(task.submitted, 0);
    for (const Trace::Node before : tasks_before(trace, id)) {
      ASSERT_LE(trace.task(before).ended, task.started) << before << " before " << id;
    }
    if (trace.parent(id) == Trace::no_task) continue;
    ASSERT_GE(task.submitted, trace.task(trace.parent(id)).started);
    ASSERT_LE(task.ended, trace.task(trace.parent(id)).ended);
  }
  const analysis::Report report = analysis::analyse(trace);
  for (const auto& [worker, time] : own_times) {
    EXPECT_EQ(report.workers.at(worker).running, static_cast<double>(time) / 1e9);
  }
  EXPECT_LE(report.lower_bound, report.makespan);
}

class TracedRun : public ::testing::TestWithParam<std::tuple<const char*, int>> {
 protected:
  Trace run(const std::function<void(Runtime&)>& program, const char* devices = "none") {
    const auto [scheduler, cpus] = GetParam();
    std::size_t tasks = 0;
    {
      Runtime rt(
          {.scheduler = scheduler, .cpus = cpus, .devices = devices, .trace = folder_.path("t")});
      program(rt);
      rt.wait();
      tasks = rt.task_count();
    }
    Trace trace(folder_.path("t"));
    EXPECT_TRUE(trace.complete());
    EXPECT_EQ(trace.scheduler(), scheduler);
    EXPECT_EQ(trace.machine().count(cpu), cpus);
    EXPECT_EQ(trace.task_count(), tasks);
    if (trace.machine().memories.size() == 1) expect_possible(trace);
    return trace;
  }

 private:
  TemporaryFolder folder_;
};

TEST_P(TracedRun, HasTheTasksEdgesAndData) {
  const Trace trace = run([](Runtime& rt) {
    const auto x = rt.value<long>();
    x.set_name("x");
    rt.submit("first", add_one, write(x), priority(3));
    EXPECT_EQ(rt.get(x), 1);
    rt.submit("a", look, read(x));
    rt.submit("b", look, read(x));
    rt.submit("c", add_one, commute(x));
    rt.submit("d", add_one, commute(x));
    rt.submit("last", look, read(x));
  });
  ASSERT_EQ(names(trace), (Names{"first", "a", "b", "c", "d", "last"}));
  const std::vector<Nodes> before{{}, {0}, {0}, {1, 2}, {1, 2}, {3, 4}};
  for (Trace::Node id = 0; id < 6; ++id) EXPECT_EQ(tasks_before(trace, id), before[id]);
  EXPECT_EQ(trace.task(0).priority, 3);
  EXPECT_EQ(trace.tile(trace.uses(0)[0].tile()).store.name, "x");
}

TEST_P(TracedRun, HasTilesAndHalos) {
  const Trace trace = run([](Runtime& rt) {
    const auto a = rt.grid<float>({.size = {30, 20}, .tile = {10, 10}});
    const auto b = rt.grid<float>({.size = {30, 20}, .tile = {10, 10}});
    for (int i = 0; i < 6; ++i) rt.submit("fill", [](auto) {}, write(a.tile(i % 3, i / 3)));
    rt.submit("step", [](auto, auto) {}, read(a.tile(2, 1).with_halo()), write(b.tile(2, 1)));
  });
  EXPECT_EQ(tasks_before(trace, 6), (Nodes{1, 2, 4, 5}));
  EXPECT_EQ(std::ranges::count(trace.uses(6), true, &Trace::Use::strip), 3);
  EXPECT_EQ(trace.main_tile(6).value().position.index, (Index3{2, 1, 0}));
  EXPECT_EQ(trace.main_tile(6).value().position.count, (Index3{3, 2, 1}));
}

void fibonacci(Runtime& rt, int n, long& result) {
  result = n;
  if (n < 2) return;
  const std::array parts{rt.value<long>(), rt.value<long>()};
  for (int i = 0; i < 2; ++i) {
    rt.submit("fib", [&rt, m = n - 1 - i](long& part) { fibonacci(rt, m, part); }, write(parts[i]));
  }
  if (n % 2 == 0) rt.wait();
  result = rt.get(parts[0]) + rt.get(parts[1]);
}

TEST_P(TracedRun, HasTheTreeOfChildren) {
  const Trace trace = run([](Runtime& rt) {
    rt.submit("fib", [&](long& result) { fibonacci(rt, 14, result); }, write(rt.value<long>()));
    rt.submit("careless", [&] { rt.submit("unawaited", [] {}); });
  });
  ASSERT_EQ(trace.task_count(), 1219U + 2);
  EXPECT_EQ(trace.children(0).end - trace.children(0).first, 2U);
  EXPECT_EQ(names(trace).at(trace.children(1).first), "unawaited");
}

TEST_P(TracedRun, HasEachRepeatOfAReplay) {
  constexpr unsigned repeats = 3000;  // More than one round.
  const Trace trace = run([&](Runtime& rt) {
    const auto x = rt.value<long>();
    const Graph graph = rt.record([&] {
      rt.submit("add", add_one, write(x));
      rt.submit("look", look, read(x));
    });
    rt.submit("before", add_one, write(x));
    rt.replay(graph, repeats);
    rt.replay(graph);
    rt.submit("after", add_one, write(x));
  });
  const Names all = names(trace);
  ASSERT_EQ(all.size(), 2 * (repeats + 1) + 2);
  for (Trace::Node id = 1; id < all.size(); ++id) {
    ASSERT_EQ(all[id], id + 1 == all.size() ? "after" : (id % 2 == 1 ? "add" : "look"));
    ASSERT_EQ(tasks_before(trace, id), Nodes{id - 1});
  }
}

TEST_P(TracedRun, ShowsAReductionAsItsTasksAndTheirCombines) {
  const Trace trace = run([](Runtime& rt) {
    const auto sum = rt.value<long>();
    for (int i = 0; i < 2; ++i) rt.submit("part", add_one, reduce(sum, 0, std::plus{}));
    rt.submit("look", look, read(sum));
  });
  ASSERT_EQ(names(trace), (Names{"part", "part (combine)", "part", "part (combine)", "look"}));
  EXPECT_EQ(tasks_before(trace, 3), (Nodes{1, 2}));
  EXPECT_EQ(tasks_before(trace, 4), Nodes{3});
}

TEST_P(TracedRun, MarksFailedAndCancelledTasks) {
  const Trace trace = run([](Runtime& rt) {
    const auto x = rt.value<long>();
    rt.submit("bad", [](long&) { throw std::range_error("bad"); }, write(x));
    rt.submit("victim", look, read(x));
    rt.submit("apart", [] {});
    EXPECT_THROW(rt.wait(), std::range_error);
  });
  using enum Trace::Outcome;
  ASSERT_EQ(trace.task_count(), 3U);
  EXPECT_EQ(std::tuple(trace.task(0).outcome, trace.task(1).outcome, trace.task(2).outcome),
            std::tuple(failed, cancelled, done));
  EXPECT_THAT(to_text(analysis::analyse(trace)), HasSubstr("1 failed, 1 cancelled"));
}

TEST_P(TracedRun, HasADevicesTasksAndTransfers) {
  const auto log = install_test_devices({});
  const Trace trace = run(
      [](Runtime& rt) {
        const Kernel idle{"idle", test([](TestContext context, auto) { context.enqueue([] {}); })};
        for (int i = 0; i < 5; ++i) {
          const auto x = rt.vector<long>(100);
          rt.submit("fill", [](std::span<long> cells) { cells[0] = 1; }, write(x));
          rt.submit(idle, write(x));
          EXPECT_EQ(rt.get(x)[0], 1);
        }
      },
      "test");
  ASSERT_EQ(trace.task_count(), 10U);
  const analysis::Report report = analysis::analyse(trace);
  EXPECT_EQ(report.workers.back().kind, "test");
  EXPECT_EQ(report.workers.back().tasks, 5U);
  ASSERT_EQ(report.links.size(), 2U);
  EXPECT_EQ(report.links[0].bytes, log->bytes_to_device.load());
  EXPECT_EQ(report.links[1].bytes, log->bytes_to_host.load());
  EXPECT_EQ(trace.transfers()[0].tile, trace.uses(1)[0].tile());
  EXPECT_LE(trace.transfers()[0].ended, trace.task(1).started);
}

INSTANTIATE_TEST_SUITE_P(Policies, TracedRun,
                         ::testing::Values(std::tuple("ws", 1), std::tuple("ws", 3),
                                           std::tuple("heft", 2)),
                         [](const auto& info) {
                           return std::get<0>(info.param) + std::to_string(std::get<1>(info.param));
                         });

TEST(TracedProgram, FullDiskIsReportedAndSpoilsNothing) {
  long total = 0;
  const auto program = [&] {
    Runtime rt({.cpus = 2, .devices = "none", .trace = "/dev/full"});
    const auto x = rt.value<long>();
    for (int i = 0; i < 10'000; ++i) rt.submit("add", add_one, write(x));
    total = rt.get(x);
  };
  EXPECT_THAT(program, ThrowsMessage<Error>(HasSubstr("No space left")));
  EXPECT_EQ(total, 10'000);
}

TEST(TracedProgramDeathTest, KilledProgramLeavesATraceThatOpens) {
  const TemporaryFolder folder;
  const auto program = [&] {
    Runtime rt({.cpus = 1, .devices = "none", .trace = folder.path("t")});
    const auto x = rt.value<long>();
    for (int i = 0; i < 20'000; ++i) rt.submit("add", add_one, write(x));
    rt.wait();
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(program(), ::testing::KilledBySignal(SIGKILL), "");
  const Trace trace(folder.path("t"));
  EXPECT_FALSE(trace.complete());
  EXPECT_GT(trace.task_count(), 10'000U);
  expect_possible(trace);
}

}  // namespace
}  // namespace tessera::testing
