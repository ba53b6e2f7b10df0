// Recording and replaying, loops that converge, and loops over tiles and indices.
#include <algorithm>
#include <memory>
#include <numeric>
#include <thread>

#include "common.hpp"

namespace tessera::testing {
namespace {

TEST(Record, RunsTheBodyOnceAndNoTaskAndFixesTheArguments) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value<int>();
    int bodies = 0;
    int digit = 1;
    const Graph graph = rt.record([&] {
      ++bodies;
      rt.submit("first", append, write(value), digit++);
      rt.submit("second", append, write(value), digit++);
    });
    rt.replay(graph, 0);
    rt.replay(rt.record([] {}), 5);
    rt.wait();
    EXPECT_EQ(graph.size(), 2);
    EXPECT_EQ(rt.task_count(), 0);

    rt.submit("before", append, write(value), 7);
    rt.replay(graph, 2);
    rt.submit("between", append, write(value), 8);
    rt.replay(graph);
    rt.submit("after", append, write(value), 9);
    EXPECT_EQ(rt.get(value), 712128129);
    EXPECT_EQ(bodies, 1);
  });
}

TEST(Record, KeepsItsDataAndClosuresAsLongAsAGraphOrAReplayNeedsThem) {
  on_every_runtime([](Runtime& rt) {
    const auto order = rt.value<int>();
    Graph graph = rt.record([&] {
      rt.submit("recorded", Do{[counted = Counted()] { EXPECT_EQ(Counted::live, 2); }},
                write(order), write(rt.value<Counted>()));
    });
    Blocker blocker;
    blocker.start(rt, write(order));
    rt.replay(graph, 3);
    graph = {};
    blocker.release();
    rt.wait();
    EXPECT_EQ(rt.task_count(), 4);
    EXPECT_EQ(Counted::live, 0);
  });
}

TEST(Record, TakesAWholeRotationOfBuffers) {
  on_every_runtime([](Runtime& rt) {
    auto from = rt.value<int>();
    auto to = rt.value<int>();
    const Graph graph = rt.record([&] {
      for (int half = 0; half < 2; ++half) {
        rt.submit("step", [](const int& a, int& b) { b = a + 1; }, read(from), overwrite(to));
        std::swap(from, to);
      }
    });
    rt.replay(graph, 50);
    EXPECT_EQ(rt.get(from), 100);
  });
}

TEST(Record, LeavesOtherThreadsSubmitsAlone) {
  Runtime rt(on_cpus(2));
  Gate ran;
  const Graph graph = rt.record([&] {
    std::thread([&] { rt.submit("not recorded", opens(ran)); }).join();
    ran.pass();
  });
  EXPECT_EQ(graph.size(), 0);
  rt.wait();
}

TEST(Replay, NumbersItsRepeatsFromZeroInEachCall) {
  on_every_runtime([](Runtime& rt) {
    // Long enough to be cut into several rounds.
    constexpr std::size_t times = 3000;
    const std::vector logs{rt.list<std::size_t>(), rt.list<std::size_t>()};
    const Graph graph = rt.record([&] {
      for (const auto& log : logs) {
        rt.submit(
            "log", [](std::size_t number, std::vector<std::size_t>& to) { to.push_back(number); },
            iteration, write(log));
      }
    });
    rt.replay(graph, times);
    rt.replay(graph, 2);
    std::vector<std::size_t> expected(times);
    std::iota(expected.begin(), expected.end(), 0);
    expected.insert(expected.end(), {0, 1});
    for (const auto& log : logs) EXPECT_TRUE(rt.get(log) == expected);
  });
}

TEST(Replay, GivesEachRepeatTheArgumentsThatWereRecorded) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value<int>();
    const Graph graph = rt.record([&] {
      rt.submit(
          "by value", [](int& to, std::vector<int> digits) { append(to, digits.at(0)++); },
          write(value), std::vector{1});
      rt.submit(
          "move-only", [](int& to, const std::unique_ptr<int>& digit) { append(to, *digit); },
          write(value), std::make_unique<int>(2));
    });
    rt.replay(graph, 3);
    EXPECT_EQ(rt.get(value), 121212);
  });
}

TEST(Replay, RunsIndependentTasksTogetherAndKeepsTheirPlaces) {
  under_every_policy(on_cpus(2), [](Runtime& rt) {
    std::array<std::atomic<std::size_t>, 2> arrived{};
    const auto meet = [&](int self, std::size_t number) {
      EXPECT_EQ(rt.this_worker().index(), self);
      arrived[self] = number + 1;
      EXPECT_TRUE(eventually([&] { return arrived[1 - self] > number; }));
    };
    const Graph graph = rt.record([&] {
      for (const int self : {0, 1}) rt.submit("meet", meet, self, iteration, on(self));
    });
    rt.replay(graph, 5);
    rt.wait();
  });
}

TEST(Replay, NestsInTasksAndInRecordings) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value<int>();
    const Graph inner = rt.record([&] { rt.submit("inner", append, write(value), 1); });
    const Do parent{[&] {
      rt.replay(inner);
      rt.replay(rt.record([&] { rt.submit("own", append, write(value), 2); }));
    }};
    const Graph outer = rt.record([&] {
      rt.replay(inner, 2);
      rt.submit("parent", parent, write(value));
    });
    rt.replay(outer, 2);
    EXPECT_EQ(rt.get(value), 11121112);
  });
}

TEST(Replay, OfOneGraphMayComeFromSeveralTasksAtOnce) {
  on_every_runtime([](Runtime& rt) {
    const auto input = rt.value<int>();
    std::atomic<int> ran{0};
    const Graph graph = rt.record([&] {
      for (int i = 0; i < 10; ++i) rt.submit("reader", counts(ran), read(input));
    });
    for (int i = 0; i < 8; ++i) rt.submit("parent", Do{[&] { rt.replay(graph, 50); }}, read(input));
    rt.wait();
    EXPECT_EQ(ran, 8 * 50 * 10);
  });
}

TEST(Replay, FailsAsTheSubmitsThatItStandsForWould) {
  on_every_runtime([](Runtime& rt) {
    const auto bad = rt.value<int>();
    const auto good = rt.value<int>();
    const auto fails_late = [](int& /*value*/, std::size_t number) {
      if (number >= 3) throw Mishap("repeat " + std::to_string(number));
    };
    const Graph graph = rt.record([&] {
      rt.submit("fails", fails_late, write(bad), iteration);
      rt.submit("apart", add, write(good), 1);
    });
    rt.replay(graph, 10);
    expect_error<Mishap>({"repeat 3"}, [&] { rt.wait(); });
    expect_error<Mishap>({"repeat 3"}, [&] { rt.get(bad); });
    EXPECT_EQ(rt.get(good), 10);

    rt.replay(graph, 2);
    expect_error<Mishap>({"repeat 3"}, [&] { rt.wait(); });
    EXPECT_EQ(rt.get(good), 12);
    rt.reset(bad);
    rt.replay(graph, 2);
    expect_usable(rt);
  });
}

TEST(Replay, IsWaitedForOnlyAsFarAsAGetNeeds) {
  under_every_policy(on_cpus(2), [](Runtime& rt) {
    const auto replayed = rt.value<int>();
    const auto other = rt.value(1);
    Gate gate;
    rt.replay(rt.record(
        [&] { rt.submit("slow", Do{[&] { gate.pass(); }}, read(other), write(replayed), on(0)); }));
    EXPECT_EQ(rt.get(other), 1);
    gate.open();
    rt.wait();
  });
}

TEST(RepeatUntil, RunsAFixedNumberOfStepsBeyondTheOneThatConverges) {
  on_every_runtime([](Runtime& rt) {
    const auto run = [&](RepeatOptions options) {
      const auto count = rt.value<int>();
      int next = 0;
      const auto result = repeat_until(
          rt, count, [](int value) { return value >= 5; },
          [&](std::size_t number) {
            EXPECT_EQ(number, next++);
            rt.submit("step", add, write(count), 1);
          },
          options);
      EXPECT_EQ(rt.get(count), result.steps);
      EXPECT_EQ(result.value, result.tested);
      return std::tuple<bool, int, int>(result.converged, result.tested, result.steps);
    };
    EXPECT_EQ(run({}), std::tuple(true, 5, 7));
    EXPECT_EQ(run({.ahead = 0}), std::tuple(true, 5, 5));
    EXPECT_EQ(run({.most = 6, .ahead = 100}), std::tuple(true, 5, 6));
    EXPECT_EQ(run({.most = 3}), std::tuple(false, 3, 3));
    EXPECT_EQ(run({.most = 0}), std::tuple(false, 0, 0));
  });
}

TEST(RepeatUntil, TestsAStepWhileTheNextOneRuns) {
  for (const int cpus : {1, 3}) {
    for (const char* scheduler : {"ws", "heft"}) {
      Runtime rt(on_cpus(cpus, scheduler));
      const auto count = rt.value<int>();
      std::atomic<int> started{0};
      std::atomic<int> tested{0};
      // Each step stays running until the one before is tested, and each test until the next runs.
      const auto step = [&](int& value) {
        ++started;
        EXPECT_TRUE(eventually([&] { return tested >= value; }));
        ++value;
      };
      const auto done = [&](int value) {
        EXPECT_TRUE(eventually([&] { return started > value; }));
        tested = value == 10 ? 100 : value;
        return value == 10;
      };
      repeat_until(rt, count, done, [&](std::size_t) { rt.submit("step", step, write(count)); });
      rt.wait();
    }
  }
}

TEST(RepeatUntil, ThrowsTheErrorOfAStep) {
  Runtime rt(on_cpus(2));
  const auto value = rt.value<int>();
  expect_error<Mishap>({"diverged"}, [&] {
    repeat_until(
        rt, value, [](int) { return false; },
        [&](std::size_t n) {
          rt.submit("step", n == 4 ? throws("diverged") : nothing(), write(value));
        });
  });
  expect_error<Mishap>({"diverged"}, [&] { rt.wait(); });
  expect_usable(rt);
}

void for_each_cell(GridView<int> view, const std::function<void(Index, Index)>& visit) {
  for (Index y = 0; y < view.height(); ++y) {
    for (Index x = 0; x < view.width(); ++x) visit(x, y);
  }
}

TEST(ForEachTile, CutsEveryGridAlongTheWrittenOneAndKeepsHalos) {
  on_every_runtime([](Runtime& rt) {
    constexpr Index width = 7;
    constexpr Index height = 5;
    std::vector<int> cells(width * height);
    std::iota(cells.begin(), cells.end(), 0);
    const auto from =
        rt.attach_grid(std::span(cells),
                       {.size = {width, height}, .tile = {2, 2}, .boundary = Boundary::periodic});
    const auto to = rt.grid<int>({.size = {width, height}, .tile = {4, 3}});
    const auto tiles = rt.value<int>();
    const auto shift = [](GridView<const int> in, GridView<int> out, int offset, int& count) {
      for_each_cell(out, [&](Index x, Index y) { out(x, y) = in(x - 1, y + 1) + offset; });
      ++count;
    };
    for_each_tile(rt, "shift", shift, read(from.with_halo()), overwrite(to), 100,
                  reduce(tiles, 0, std::plus{}), priority(1));
    EXPECT_EQ(rt.get(tiles), 4);
    const auto result = rt.acquire(write(to));
    for_each_cell(*result, [&](Index x, Index y) {
      EXPECT_EQ((*result)(x, y), (x + width - 1) % width + (y + 1) % height * width + 100);
    });
  });
}

TEST(ForEachTile, CoversJustABlockAndCanBeRecorded) {
  Runtime rt(on_cpus(2));
  const auto grid = rt.grid<int>({.size = {8, 8}, .tile = {3, 3}});
  const auto increment = [](GridView<int> part) {
    for_each_cell(part, [&](Index x, Index y) { ++part(x, y); });
  };
  const Graph graph =
      rt.record([&] { for_each_tile(rt, "add", increment, write(grid.block({2, 3}, {5, 4}))); });
  EXPECT_EQ(graph.size(), 6);
  rt.replay(graph, 2);
  const auto result = rt.acquire(write(grid));
  for_each_cell(*result, [&](Index x, Index y) {
    EXPECT_EQ((*result)(x, y), x >= 2 && x < 7 && y >= 3 && y < 7 ? 2 : 0);
  });
}

TEST(ForRange, VisitsEachIndexOnceInOrderWithOtherTasks) {
  on_every_runtime([](Runtime& rt) {
    const auto vector = rt.vector<int>(1000);
    const auto sum = rt.value<int>();
    const auto loop = [&](IndexRange range, int digit) {
      for_range(
          rt, "loop", range,
          [](Index i, std::span<int> all, int digit, int& count, std::span<Index> own) {
            own[0] = i;
            append(all[own[0]], digit);
            ++count;
          },
          write(vector), digit, reduce(sum, 0, std::plus{}), scratch<Index>(1));
    };
    loop(1000, 1);
    loop({10, 995, 100}, 2);
    loop({5, 5}, 9);
    rt.replay(rt.record([&] { loop({0, 1000, 5000}, 3); }), 2);
    const std::vector<int> result = rt.get(vector);
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(result[i], i >= 10 && i < 995 ? 1233 : 133) << i;
    EXPECT_EQ(rt.get(sum), 3985);
  });
}

TEST(ForRange, ReducesTiledData) {
  Runtime rt(on_cpus(2));
  const auto histogram = rt.grid<int>({.size = {4}, .tile = {2}});
  for_range(
      rt, "count", 10, [](Index i, GridView<int> bins) { ++bins(i % 4); },
      reduce(histogram, 0, std::plus{}));
  const auto bins = rt.acquire(read(histogram));
  EXPECT_EQ(std::vector(bins->row(0), bins->row(0) + 4), (std::vector{3, 3, 2, 2}));
}

TEST(ForRange, ReturnsAtOnceAndUsesEveryWorker) {
  under_every_policy(on_cpus(3), [](Runtime& rt) {
    Gate returned;
    std::atomic<int> arrived{0};
    for_range(rt, "meet", 3, Do{[&] {
                returned.pass();
                ++arrived;
                EXPECT_TRUE(eventually([&] { return arrived == 3; }));
              }});
    returned.open();
    rt.wait();
  });
}

TEST(ForRange, ThrowsTheErrorOfTheLowestIndex) {
  on_every_runtime([](Runtime& rt) {
    const auto vector = rt.vector<int>(1);
    const auto fails = [](Index i, std::span<int> /*all*/) {
      if (i >= 40) throw Mishap("index " + std::to_string(i));
    };
    for_range(rt, "fails", 100, fails, write(vector));
    expect_error<Mishap>({"index 40"}, [&] { rt.wait(); });
    expect_error<Mishap>({"index 40"}, [&] { rt.get(vector); });
  });
}

}  // namespace
}  // namespace tessera::testing
