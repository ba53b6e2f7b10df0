// Tasks start by themselves, the window bounds them, idle workers sleep, and settings have ranks.
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "common.hpp"
#include "support/test_data.hpp"
#include "support/test_device.hpp"
#include "unit/drivers/scoped_variable.hpp"

namespace tessera::testing {
namespace {

TEST(Progress, ATaskStartsWithNoFurtherCall) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value<int>();
    std::atomic<int> ran{0};
    int submitted = 0;
    // Workers that are asleep, that have just run out of work, and that have met short tasks.
    pause_briefly();
    for (const int burst : {1, 1, 3, 130, 5000, 1, 1}) {
      for (int i = 0; i < burst; ++i) rt.submit("task", counts(ran), write(value));
      submitted += burst;
      ASSERT_TRUE(eventually([&] { return ran == submitted; }));
    }
    rt.replay(rt.record([&] { rt.submit("recorded", counts(ran), write(value)); }), 3);
    EXPECT_TRUE(eventually([&] { return ran == submitted + 3; }));
    rt.wait();
  });
}

TEST(Progress, ATaskOvertakesALongOneThatFollowsShortOnes) {
  Runtime rt(on_cpus(2));
  for (int round = 0; round < 5; ++round) {
    Gate gate;
    for (int i = 0; i < 5000; ++i) rt.submit("short", [] {});
    rt.submit("long", Do{[&] { gate.pass(); }});
    rt.submit("behind it", opens(gate));
    if (round % 2 == 0) gate.pass();
    rt.wait();
  }
}

TEST(Progress, TheRuntimesDestructorRunsWhatIsLeft) {
  std::atomic<int> ran{0};
  on_every_runtime([&](Runtime& rt) {
    for (int i = 0; i < 100; ++i) rt.submit("task", counts(ran));
  });
  EXPECT_EQ(ran, 600);
}

TEST(Threads, SubmitsThatAreOrderedKeepTheirOrder) {
  on_every_runtime([](Runtime& rt) {
    const auto log = rt.list<int>();
    std::atomic<int> turn{0};
    const auto take_turns = [&](int first) {
      for (int mine = first; mine < 60; mine += 3) {
        for (int now = turn; now != mine; now = turn) turn.wait(now);
        rt.submit("log", [](std::vector<int>& to, int n) { to.push_back(n); }, write(log), mine);
        ++turn;
        turn.notify_all();
      }
    };
    {
      const std::jthread second(take_turns, 1);
      const std::jthread third(take_turns, 2);
      take_turns(0);
    }
    const std::vector<int> order = rt.get(log);
    EXPECT_EQ(order.size(), 60);
    EXPECT_TRUE(std::ranges::is_sorted(order));
  });
}

TEST(Threads, WaitReturnsWhileAnotherThreadGoesOnSubmitting) {
  on_every_runtime([](Runtime& rt) {
    std::atomic<int> mine{0};
    std::atomic<int> theirs{0};
    {
      const std::jthread other([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) rt.submit("theirs", counts(theirs));
      });
      ASSERT_TRUE(eventually([&] { return theirs > 0; }));
      for (int round = 1; round <= 3; ++round) {
        rt.submit("mine", counts(mine));
        rt.wait();
        EXPECT_EQ(mine, round);
      }
    }
    rt.wait();
  });
}

constexpr int window = 32;

Options with_small_window() {
  Options options = on_cpus(1);
  options.window = window;
  return options;
}

/// Submits a chain whose first task is slow, and returns how far ahead submission got.
int furthest_ahead(Runtime& rt, const Value<int>& value) {
  std::atomic<int> ran{0};
  int furthest = 0;
  rt.submit("slow", Do{pause_briefly}, write(value));
  for (int submitted = 1; submitted <= 20 * window; ++submitted) {
    rt.submit("link", counts(ran), write(value));
    furthest = std::max(furthest, submitted - ran);
  }
  rt.wait();
  return furthest;
}

TEST(Window, HoldsTheProgramAndAParentBack) {
  on_every_runtime(
      [](Runtime& rt) {
        const auto value = rt.value<int>();
        const Action check = [&] { EXPECT_LE(furthest_ahead(rt, value), window); };
        check();
        rt.submit("parent", Do{check}, write(value));
        rt.wait();
      },
      with_small_window());
}

TEST(Window, GrowsWhileNothingElseCanMakeProgressAndShrinksAgain) {
  on_every_runtime(
      [](Runtime& rt) {
        const auto value = rt.value<int>();
        const Action overfill = [&] {
          auto held = rt.acquire(overwrite(value));
          for (int i = 0; i < 5 * window; ++i) rt.submit("behind the hold", add, write(value), 1);
          *held = 0;
          held.release();
          rt.wait();
          EXPECT_EQ(rt.get(value), 5 * window);
        };
        overfill();
        EXPECT_LE(furthest_ahead(rt, value), window);
        rt.submit("parent", Do{overfill}, write(value));
        rt.wait();
      },
      with_small_window());
}

TEST(Window, OfOneTaskIsEnough) {
  Options options = on_cpus(1);
  options.window = 1;
  on_every_runtime(
      [](Runtime& rt) {
        const auto value = rt.value<int>();
        const Action work = [&] {
          for (int i = 0; i < 5; ++i) rt.submit("part", add, reduce(value, 0, std::plus{}), 1);
        };
        work();
        rt.submit("parent", Do{work}, write(value));
        rt.replay(rt.record(work), 2);
        EXPECT_EQ(rt.get(value), 20);
      },
      options);
}

TEST(Window, BoundsClosuresAndTemporaryData) {
  on_every_runtime(
      [](Runtime& rt) {
        Counted::peak = 0;
        for (int i = 0; i < 50 * window; ++i) {
          rt.submit("task", Do{[counted = Counted()] {}}, write(rt.value<Counted>()));
        }
        rt.wait();
        EXPECT_LE(Counted::peak, 3 * window);
        EXPECT_EQ(Counted::live, 0);
      },
      with_small_window());
}

TEST(Window, HoldsFewerTasksIfTheirArgumentsAreLarge) {
  struct Large {
    std::array<char, 1 << 18> bytes{};
    Counted counted;
  };
  constexpr int tasks = 600;
  for (const bool nested : {false, true}) {
    SCOPED_TRACE(nested ? "in a task" : "in the program");
    Runtime rt(on_cpus(2));
    const auto value = rt.value<int>();
    const Action work = [&] {
      const Large large;
      rt.submit("slow", Do{[] {
                  for (int seen = -1; std::exchange(seen, Counted::peak) != Counted::peak;)
                    pause_briefly();
                }},
                write(value));
      for (int i = 0; i < tasks; ++i) rt.submit("large", nothing(), write(value), large);
    };
    Counted::peak = 0;
    nested ? rt.submit("parent", Do{work}, write(value)) : work();
    rt.wait();
    EXPECT_LT(Counted::peak, tasks);
  }
}

TEST(Workers, AreAsManyAsAskedForAndTheCallerAddsNone) {
  constexpr int cpus = 3;
  under_every_policy(on_cpus(cpus), [&](Runtime& rt) {
    ASSERT_EQ(rt.machine().workers.size(), cpus);
    std::atomic<int> running{0};
    std::atomic<int> peak{0};
    std::array<std::atomic<int>, cpus> in_place{};
    const Do task{[&] {
      std::atomic<int>& here = in_place.at(rt.this_worker().index());
      EXPECT_EQ(++here, 1);
      raise_to(peak, ++running);
      EXPECT_TRUE(eventually([&] { return peak >= cpus; }));
      std::this_thread::yield();
      --running;
      --here;
    }};
    for (int i = 0; i < 200; ++i) rt.submit("task", task);
    rt.wait();
    EXPECT_EQ(peak, cpus);
  });
}

TEST(Workers, FitTheAffinityMaskByDefault) {
  const ScopedVariable unset("TESSERA_CPUS", "");
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    Runtime rt({.devices = "none"});
    EXPECT_EQ(rt.machine().workers.size(), 1);
    expect_usable(rt);
  }).join();
}

struct WorkerThreads {
  int count = 0;
  int asleep = 0;
  long switches = 0;
};

WorkerThreads worker_threads() {
  WorkerThreads threads;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string line;
    if (!std::getline(status, line) || !line.starts_with("Name:\ttessera ")) continue;
    ++threads.count;
    while (std::getline(status, line)) {
      if (line.starts_with("State:\tS")) ++threads.asleep;
      if (line.find("ctxt_switches:") != line.npos)
        threads.switches += std::stol(line.substr(line.find(':') + 1));
    }
  }
  return threads;
}

TEST(IdleWorkers, SleepAndAreNotWokenWithoutWork) {
  install_test_devices({});
  under_every_policy({.cpus = 3, .devices = "test"}, [](Runtime& rt) {
    for (int i = 0; i < 1000; ++i) rt.submit("parent", Do{[&] { rt.submit("child", nothing()); }});
    rt.wait();
    EXPECT_TRUE(eventually([] {
      const WorkerThreads before = worker_threads();
      pause_briefly();
      const WorkerThreads after = worker_threads();
      return before.asleep == 4 && after.asleep == 4 && before.switches == after.switches;
    }));
  });
}

TEST(IdleWorkers, AreNotWokenForAnotherOwnersTasks) {
  constexpr int tasks = 200;
  Runtime rt({.scheduler = "static", .cpus = 8, .devices = "none"});
  const auto value = rt.value<int>();
  ASSERT_TRUE(eventually([] { return worker_threads().asleep == 8; }));
  const auto before = worker_threads().switches;
  std::latch done(tasks);
  // Each is long enough for the others to fall asleep again.
  const Do nap{[&] {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    done.count_down();
  }};
  for (int i = 0; i < tasks; ++i) rt.submit("nap", nap, write(value));
  done.wait();
  EXPECT_LT(worker_threads().switches - before, 4 * tasks);
  rt.wait();
}

TEST(IdleWorkers, SleepBesideATaskThatSleeps) {
  under_every_policy(on_cpus(3), [](Runtime& rt) {
    const auto value = rt.value<int>();
    std::latch wake(1);
    rt.submit("sleeper", Do{[&] { wake.wait(); }}, write(value));
    rt.submit("behind it", nothing(), read(value));
    // A worker that spins is never seen asleep, however loaded the machine is.
    int looks_in_a_row = 0;
    EXPECT_TRUE(eventually([&] {
      looks_in_a_row = worker_threads().asleep == 3 ? looks_in_a_row + 1 : 0;
      return looks_in_a_row == 5;
    }));
    wake.count_down();
    rt.wait();
  });
}

TEST(Settings, CodeBeatsTheEnvironmentWhichBeatsTheDefaults) {
  install_test_devices({});
  const TemporaryFolder folder;
  {
    const ScopedVariable scheduler("TESSERA_SCHEDULER", "");
    const ScopedVariable devices("TESSERA_DEVICES", "");
    const Runtime rt;
    EXPECT_EQ(rt.scheduler_name(), "auto");
    EXPECT_EQ(rt.machine().count(test), 0);
  }
  const ScopedVariable scheduler("TESSERA_SCHEDULER", "static:cyclic");
  const ScopedVariable cpus("TESSERA_CPUS", "5");
  const ScopedVariable devices("TESSERA_DEVICES", "test");
  const ScopedVariable trace("TESSERA_TRACE", folder.path("environment").c_str());
  {
    const Runtime rt(
        {.scheduler = "heft", .cpus = 3, .devices = "none", .trace = folder.path("code")});
    EXPECT_EQ(rt.scheduler_name(), "heft");
    EXPECT_EQ(rt.machine().count(cpu), 3);
    EXPECT_EQ(rt.machine().count(test), 0);
  }
  EXPECT_EQ(folder.names(), std::vector<std::string>{"code"});
  EXPECT_EQ(Runtime({.cpus = 0, .trace = folder.path("code")}).machine().count(cpu), 0);
  {
    const Runtime rt;
    EXPECT_EQ(rt.scheduler_name(), "static:cyclic");
    EXPECT_EQ(rt.machine().count(cpu), 5);
    EXPECT_EQ(rt.machine().count(test), 1);
  }
  EXPECT_EQ(folder.names(), (std::vector<std::string>{"code", "environment"}));
}

TEST(Settings, NameSingleDevicesWhichAreUsedOnce) {
  install_test_devices({.devices = 3});
  const Runtime some({.cpus = 1, .devices = "test2, test0"});
  ASSERT_EQ(some.machine().workers.size(), 3);
  EXPECT_EQ(some.machine().workers[1].name(), "test0");
  EXPECT_EQ(some.machine().workers[2].name(), "test2");
  EXPECT_EQ(Runtime({.cpus = 1, .devices = "test,test1"}).machine().count(test), 3);
}

TEST(Settings, ThatCannotBeMetAreErrors) {
  install_test_devices({});
  const auto start = [](const Options& options) { return [=] { const Runtime rt(options); }; };
  expect_error<OptionError>({"cpus is -1"}, start(on_cpus(-1)));
  expect_error<OptionError>({"no worker"}, start(on_cpus(0)));
  expect_error<OptionError>({"window is 0"}, start({.devices = "none", .window = 0}));
  expect_error<OptionError>({"'gpu'", "none", "test"}, start({.devices = "gpu"}));
  expect_error<DeviceError>({"'test1'", "test0"}, start({.devices = "test1"}));
  const TemporaryFolder folder;
  expect_error({"absent/trace"}, start({.devices = "none", .trace = folder.path("absent/trace")}));
  install_test_devices({.devices = 0});
  expect_error<DeviceError>({"'test'", "not there"}, start({.devices = "test"}));

  const ScopedVariable cpus("TESSERA_CPUS", "two");
  expect_error<OptionError>({"TESSERA_CPUS", "'two'"}, start({.devices = "none"}));
  EXPECT_NO_THROW(start(on_cpus(1))());
}

}  // namespace
}  // namespace tessera::testing
