#include <fmt/core.h>

#include <random>
#include <tessera/trace.hpp>

#include "fixtures.hpp"
#include "support/policies.hpp"
#include "support/test_data.hpp"

namespace tessera::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Platform equal(int workers) { return Platform::equal_workers(workers); }

TEST(SimulatedGraph, AnEdgeCostsOnlyBetweenWorkersAndRunsFromTheEndOfItsTask) {
  const TaskGraph fork = tasks_of({2, 3, 3}, {{0, 1, 5}, {0, 2, 5}});
  const Simulation two = in_order(fork, equal(2));
  EXPECT_THAT(starts(two), ElementsAre(0, 2, 7));
  EXPECT_EQ(two.makespan, 10);
  EXPECT_EQ(two.lower_bound, 5);
  EXPECT_EQ(two.sequential, 8);
  EXPECT_EQ(in_order(fork, equal(1)).makespan, 8);
}

TEST(SimulatedGraph, TasksMayBeListedInAnyOrderAndCostNothing) {
  const TaskGraph graph = tasks_of({0, 4, 0}, {{2, 1}, {1, 0}});
  EXPECT_THAT(starts(in_order(graph, equal(2))), ElementsAre(4, 0, 0));
  EXPECT_EQ(in_order(TaskGraph{}, equal(2)).makespan, 0);
}

TEST(SimulatedGraph, ACycleIsListedAndABadFigureLocated) {
  EXPECT_THAT(error_of([] { tasks_of({1, 1, 1, 1}, {{3, 0}, {1, 2}, {2, 3}, {3, 1}}).validate(); }),
              HasSubstr("cycle: t1 -> t2 -> t3 -> t1"));
  EXPECT_THAT(error_of([] { tasks_of({1}, {{0, 0}}).validate(); }), HasSubstr("t0 -> t0"));
  EXPECT_EQ(error_of([] { tasks_of({1, -2}).validate(); }), "task 't1' has a negative cost: -2");
  EXPECT_THAT(error_of([] { tasks_of({1, 1}, {{0, 1, -3}}).validate(); }),
              HasSubstr("from 't0' to 't1' has a negative cost"));
  EXPECT_THAT(error_of([] { tasks_of({1}, {{0, 7}}).validate(); }), HasSubstr("only 1"));
}

TEST(SimulatedPolicy, IsAskedForTheWorkerThatFinishedAndThenByIndex) {
  struct Logging : Fifo {
    std::optional<Task> pop(Worker worker) override {
      asked.push_back(worker.index());
      return Fifo::pop(worker);
    }
    std::vector<int> asked;
  } policy;
  checked(tasks_of({1, 2, 1, 1, 1}, {{1, 2}, {1, 3}, {1, 4}}), equal(4), {.policy = &policy});
  EXPECT_THAT(policy.asked, ElementsAre(0, 1, 1, 0, 2));
}

TEST(SimulatedPolicy, IsAskedAgainAfterAPopAndAtTheTimeThatItNames) {
  struct Picky : Fifo {
    void start(const tessera::Setup& setup) override {
      now = setup.now;
      ask_again_at = setup.ask_again_at;
    }
    std::optional<Task> pop(Worker worker) override {
      if (now() < 5) ask_again_at(5);
      // The last worker has to take its task first.
      if (now() < 5 || worker.index() + 1 != std::ssize(ready)) return std::nullopt;
      return Fifo::pop(worker);
    }
    std::function<double()> now;
    std::function<void(double)> ask_again_at;
  } policy;
  EXPECT_THAT(starts(checked(tasks_of({1, 1, 1}), equal(3), {.policy = &policy})),
              ElementsAre(5, 5, 5));
}

TEST(SimulatedPolicy, SeesTheWholeGraphAsThePapersDo) {
  struct Planner : Fifo {
    Planner() : Fifo({.sees_window = true}) {}
    void start(const tessera::Setup& setup) override {
      seen = fmt::format("{} {} {};", setup.whole_graph, setup.machine.memories.size(),
                         setup.machine.links.size());
    }
    void announce(std::span<const Task> tasks) override {
      for (const Task task : tasks) {
        seen += fmt::format(" {}", task.name());
        for (const Edge edge : task.successors())
          seen += fmt::format(">{}:{}", edge.task.name(), edge.bytes);
      }
    }
    std::string seen;
  } policy;
  checked(tasks_of({1, 1, 1}, {{2, 0, 18}, {2, 1, 0.5}}), equal(3), {.policy = &policy});
  EXPECT_EQ(policy.seen, "true 3 6; t2>t0:18>t1:0.5 t0 t1");
}

TEST(SimulatedPolicy, PlansWithTheCostsOfEdgesOnSeveralMemoriesToo) {
  const TaskGraph fork = tasks_of({2, 3, 3}, {{0, 1, 50}, {0, 2, 50}});
  for (const char* policy : {"heft", "cpop", "peft", "search", "energy", "heft:graph=window"})
    EXPECT_EQ(checked(fork, mixed(2, 1), {.scheduler = policy}).makespan, 8) << policy;
}

TEST(SimulatedPolicy, AtFaultIsNamedWithTheTask) {
  struct Faulty : Fifo {
    explicit Faulty(std::string how) : Fifo({.sees_window = how == "early"}), how(std::move(how)) {}
    void start(const tessera::Setup& setup) override { ask_again_at = setup.ask_again_at; }
    void announce(std::span<const Task> tasks) override { ready.push_back(tasks.back()); }
    std::optional<Task> pop(Worker worker) override {
      if (how == "throws") throw std::runtime_error("oh");
      if (how == "asks") (void)ready.front().successors();
      if (how == "stalls") ask_again_at(0);
      if (how == "loses" || how == "stalls") return std::nullopt;
      return how == "early" ? Fifo::pop(worker) : ready.front();
    }
    std::string how;
    std::function<void(double)> ask_again_at;
  };
  const auto fault = [](const char* how, int only = -1) {
    Faulty policy(how);
    TaskGraph graph = tasks_of({1, 1, 1}, {{0, 2}});
    graph.tasks[0].worker = only;
    return error_of([&] { simulate(graph, equal(2), {.scheduler = "mine", .policy = &policy}); });
  };
  EXPECT_THAT(fault("loses"), HasSubstr("'mine' lost task 't0'"));
  EXPECT_THAT(fault("stalls"), HasSubstr("'mine' lost task 't0'"));
  EXPECT_THAT(fault("repeats"), HasSubstr("'mine' returned task 't0' twice"));
  EXPECT_THAT(fault("misplaces", 1), HasSubstr("'mine' gave task 't0' to cpu0"));
  EXPECT_THAT(fault("early"), HasSubstr("'t2' before it was ready"));
  EXPECT_THAT(fault("throws"), HasSubstr("threw when cpu0 asked it for a task: oh"));
  EXPECT_THAT(fault("asks"), HasSubstr("sees_window"));
}

TEST(SimulatedPolicy, MayLetAReleasedTaskRunAtOnce) {
  const TaskGraph graph = tasks_of({1, 1, 1}, {{0, 2}});
  EXPECT_THAT(starts(in_order(graph, equal(1))), ElementsAre(0, 1, 2));
  EXPECT_THAT(starts(in_order(graph, equal(1), {.concurrent = true, .run_at_once = true})),
              ElementsAre(0, 2, 1));
}

TEST(SimulatedDevice, FetchesAheadAsFarAsThePolicyLets) {
  TaskGraph graph;
  graph.data = {{100}, {100}, {100}};
  for (Id datum = 0; datum < 3; ++datum) add_kernel(graph, on_devices, {{datum, Mode::write}});
  EXPECT_THAT(starts(in_order(graph, mixed(1, 1), {.device_lookahead = 1})), ElementsAre(1, 3, 5));
  const Simulation ahead = in_order(graph, mixed(1, 1), {.device_lookahead = 2});
  EXPECT_THAT(starts(ahead), ElementsAre(1, 2, 3));
  EXPECT_EQ(ahead.bytes_moved, 300);
}

TEST(SimulatedDevice, WithNoLimitOnItsMemoryIsNeverCrowded) {
  TaskGraph graph;
  graph.data = {{100}, {100}};
  for (const Id datum : {0, 1, 1}) add_kernel(graph, on_devices, {{datum, Mode::write}});
  const auto chain_goes_first = [&](std::size_t room) {
    const Simulation run = checked(graph, mixed(1, 1, room), {.scheduler = "auto"});
    return run.runs[1].start < run.runs[0].start;
  };
  EXPECT_FALSE(chain_goes_first(150));
  EXPECT_TRUE(chain_goes_first(200));
  EXPECT_TRUE(chain_goes_first(0));
}

TEST(SimulatedDevice, NeedNotWaitForTheRuntimeIfQueuedMeansReady) {
  TaskGraph graph;
  graph.data = {{100}};
  add_kernel(graph, on_devices, {{0, Mode::overwrite}});
  add_kernel(graph, on_devices, {{0, Mode::write}});
  add_kernel(graph, on_cores, {{0, Mode::read}});
  Platform platform = mixed(1, 1);
  platform.overheads.notice = 0.5;
  EXPECT_THAT(starts(in_order(graph, platform)), ElementsAre(0, 1.5, 4));
  EXPECT_THAT(starts(in_order(graph, platform, {.ready_when_queued = true})),
              ElementsAre(0, 1, 3.5));
}

TEST(SimulatedDevice, IsSharedByItsStreams) {
  TaskGraph graph;
  for (int i = 0; i < 2; ++i) add_kernel(graph, on_devices, {});
  Platform platform = mixed(1, 1, 0, 2);
  EXPECT_EQ(in_order(graph, platform).makespan, 2);
  platform.times[1].share = 0.5;
  EXPECT_EQ(in_order(graph, platform).makespan, 1);
}

TEST(SimulatedMemory, EvictsWhatWasUsedLongestAgoAndSavesIt) {
  TaskGraph graph;
  graph.data = {{100}, {100}};
  for (const Id datum : {0, 1, 0}) add_kernel(graph, on_devices, {{datum, Mode::write}});
  const Simulation tight = in_order(graph, mixed(1, 1, 100));
  EXPECT_THAT(starts(tight), ElementsAre(1, 4, 7));
  EXPECT_EQ(tight.evictions, 2);
  EXPECT_EQ(tight.bytes_moved, 500);
  EXPECT_EQ(in_order(graph, mixed(1, 1, 200)).bytes_moved, 200);
  EXPECT_THAT(error_of([&] { in_order(graph, mixed(1, 1, 99)); }), HasSubstr("room for its 100 B"));
  Platform small = mixed(1, 1);
  small.memories[0].bytes = 150;
  EXPECT_THAT(error_of([&] { in_order(graph, small); }), HasSubstr("150 B of host memory"));
}

TEST(SimulatedLinks, OnOneBusTakeTurnsAndLeadThroughTheHost) {
  TaskGraph graph;
  graph.data = {{100}, {100}};
  for (const Id datum : {0, 1}) add_kernel(graph, on_devices, {{datum, Mode::write}});
  Platform platform = mixed(1, 2);
  EXPECT_THAT(starts(in_order(graph, platform)), ElementsAre(1, 1));
  platform.buses = {{"pci"}, {}, {"pci"}, {}};
  EXPECT_THAT(starts(in_order(graph, platform)), ElementsAre(1, 2));

  graph.tasks[add_kernel(graph, on_devices, {{0, Mode::read}})].worker = 2;
  EXPECT_EQ(in_order(graph, mixed(1, 2)).runs[2].start, 4);
  EXPECT_EQ(in_order(graph, mixed(1, 2), {.ready_when_queued = true}).runs[2].start, 4);
  platform.links.pop_back();
  EXPECT_THAT(error_of([&] { in_order(graph, platform); }), HasSubstr("from memory 'cuda1'"));
}

TEST(SimulatedLinks, AreFreeWhileACopyWaitsForItsSource) {
  TaskGraph graph;
  graph.data = {{500}, {100}};
  graph.tasks[add_kernel(graph, on_devices, {{0, Mode::overwrite}})].worker = 1;
  graph.tasks[add_kernel(graph, on_devices, {{0, Mode::read}})].worker = 2;
  graph.tasks[add_kernel(graph, on_devices, {{1, Mode::read}})].worker = 2;
  graph.edges = {{0, 2}};
  // The large tile reaches the host at 6. The small one goes up before that.
  EXPECT_THAT(starts(in_order(graph, mixed(1, 2, 0, 2))), ElementsAre(0, 11, 2));
}

TEST(SimulatedPlatform, FitsSizesButInventsNoTime) {
  TaskGraph graph;
  graph.data = {{400}};
  add_kernel(graph, on_cores | on_devices, {{0, Mode::read}});
  Platform platform = mixed(1, 0);
  platform.times = {{"k", "cpu", 100, 1}, {"k", "cpu", 1600, 64}};
  EXPECT_NEAR(in_order(graph, platform).makespan, 8, 1e-9);
  platform = mixed(1, 1);
  platform.times.pop_back();
  EXPECT_THAT(error_of([&] { in_order(graph, platform); }),
              HasSubstr("no time for kernel 'k' on cuda at 400 bytes"));
}

TEST(SimulatedPlatform, MayLackATimeThatAProgramsPolicyNeverNeeds) {
  TaskGraph graph;
  add_kernel(graph, on_cores | on_devices, {});
  Platform platform = mixed(1, 1);
  platform.times.pop_back();
  EXPECT_EQ(in_order(graph, platform, {}, {.whole_graph = false}).makespan, 10);
  add_kernel(graph, on_cores | on_devices, {});
  EXPECT_THAT(error_of([&] { in_order(graph, platform, {}, {.whole_graph = false}); }),
              HasSubstr("no time for kernel 'k' on cuda"));
}

TEST(SimulatedPlatform, ComesBackFromItsTrace) {
  const TemporaryFolder folder;
  const std::string path = folder.path("run.trace");
  constexpr Index tile = 1 << 20;
  TaskGraph graph;
  graph.stores = {{.element_bytes = 1, .size = {2 * tile, 1, 1}, .tile = {tile, 1, 1}}};
  for (const Id datum : {0, 1}) {
    graph.data.push_back({tile, 0, datum});
    add_kernel(graph, on_devices, {{datum, Mode::write}});
  }
  Platform platform = mixed(1, 1, 0, 2);
  platform.links[0].bytes_per_second = 2 * tile;
  platform.overheads.pin = 3.0 / (2 * tile);
  // Pinning takes 3 and each copy 0.5, and then the two tasks overlap.
  EXPECT_THAT(starts(in_order(graph, platform, {}, {.trace = path})), ElementsAre(3.5, 4));

  const Trace trace(path);
  const Platform again = Platform::of(trace);
  ASSERT_EQ(again.times.size(), 1);
  EXPECT_DOUBLE_EQ(again.times[0].seconds, 1);
  EXPECT_DOUBLE_EQ(again.overheads.pin, platform.overheads.pin);
  EXPECT_DOUBLE_EQ(in_order(graph_of(trace), again).makespan, 5.5);
}

TEST(SimulatedPlatform, ChargesForNumaAndPower) {
  TaskGraph graph;
  graph.data = {{100}};
  for (const int worker : {0, 1})
    graph.tasks[add_kernel(graph, on_cores, {{0, Mode::write}})].worker = worker;
  Platform platform = mixed(2, 0);
  platform.numa_seconds_per_byte = 0.05;
  for (WorkerInfo& worker : platform.workers) {
    worker.numa_node = worker.index;
    worker.idle_watts = 1;
    worker.busy_watts = 3;
  }
  const Simulation result = in_order(graph, platform);
  EXPECT_EQ(result.makespan, 25);
  EXPECT_EQ(result.energy.joules, 25 * 3 + 25 * 1);
}

TEST(SimulatedPlatform, BoundsTheWorkOfUnequalWorkers) {
  TaskGraph graph;
  for (int i = 0; i < 140; ++i) add_kernel(graph, 0, {});
  // Four cores do 0.4 tasks a second, and the device 1.
  EXPECT_NEAR(in_order(graph, mixed(4, 1)).lower_bound, 100, 2);
}

TEST(SimulatedProgram, IsHeldBackByItsOwnWorkItsWaitsAndTheWindow) {
  const auto run = [](const TaskGraph& graph, std::size_t window = 100) {
    return starts(in_order(graph, equal(4), {}, {.whole_graph = false, .window = window}));
  };
  TaskGraph graph = tasks_of({4, 6, 1, 1});
  EXPECT_THAT(run(graph, 2), ElementsAre(0, 0, 4, 5));
  graph.tasks[2].submitted = graph.tasks[3].submitted = 1;
  graph.tasks[3].after_wait = true;
  EXPECT_THAT(run(graph), ElementsAre(0, 0, 1, 6));
  EXPECT_THAT(starts(in_order(graph, equal(4))), ElementsAre(0, 0, 0, 0));

  TaskGraph holding;
  holding.data = {{200}};
  add_kernel(holding, on_devices, {{0, Mode::overwrite}});
  add_kernel(holding, on_cores, {});
  holding.holds = {{.before = 1, .uses = {{0, Mode::read}}}};
  EXPECT_THAT(starts(in_order(holding, mixed(1, 1), {}, {.whole_graph = false})),
              ElementsAre(0, 3));
}

TEST(SimulatedProgram, AParentLeavesItsCoreWhileItWaits) {
  TaskGraph graph = tasks_of({4, 3, 3, 1}, {{0, 3}});
  graph.tasks[0].after_children = 0.5;
  graph.tasks[1].parent = graph.tasks[2].parent = 0;
  graph.tasks[1].submitted = graph.tasks[2].submitted = 2;
  const Simulation two = in_order(graph, equal(2));
  EXPECT_THAT(starts(two), ElementsAre(0, 2, 2, 7));
  EXPECT_EQ(in_order(graph, equal(1)).makespan, 11);
}

TEST(Violations, AreFound) {
  TaskGraph graph = tasks_of({2, 2, 2}, {{0, 1, 1}});
  graph.data = {{8}};
  graph.add_use(0, Mode::read);
  graph.add_task({.cost = 1});
  graph.add_use(0, Mode::write);
  const auto judge = [&](Id task, Simulation::Run run) {
    Simulation schedule{.makespan = 9,
                        .runs = {{0, 0, 0, 2}, {0, 0, 2, 4}, {1, 0, 5, 7}, {1, 0, 7, 8}}};
    schedule.runs[task] = run;
    return find_violation(graph, equal(2), schedule).value_or("valid");
  };
  EXPECT_EQ(judge(1, {1, 0, 3, 5}), "valid");
  EXPECT_THAT(judge(1, {1, 0, 2, 4}), HasSubstr("needs 't0' first"));
  EXPECT_THAT(judge(3, {0, 0, 6, 7}), HasSubstr("needs 't2' first"));
  EXPECT_THAT(judge(2, {0, 0, 3, 5}), HasSubstr("overlaps 't1' on cpu0"));
  EXPECT_THAT(judge(2, {1, 0, 5, 6}), HasSubstr("ran for 1 on cpu1, but takes 2"));
  EXPECT_THAT(judge(2, {}), HasSubstr("no worker"));
  EXPECT_THAT(judge(3, {1, 0, 9, 10}), HasSubstr("outside the makespan"));
}

/// Every mode, kind and hint, with children, listed edges and waits.
TaskGraph random_program(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return static_cast<Id>(random() % limit); };
  TaskGraph graph;
  graph.stores = {{.name = "a", .size = {8, 61, 1}}};
  // Eight tiles for the program's tasks, and for each task's children.
  for (Id tile = 0; tile < 8 * 61; ++tile) graph.data.push_back({50 + tile % 8 * 10, 0, tile});
  for (Id id = 0; id < 60; ++id) {
    TaskGraph::Task& task = graph.tasks[add_kernel(graph, 1 + below(3), {})];
    task.cost = 1;
    task.work = static_cast<float>(below(4));
    task.priority = below(4) == 0 ? static_cast<int>(below(5)) - 2 : 0;
    task.submitted = id / 100.0;
    task.after_wait = below(30) == 0;
    if (task.kinds == on_cores && below(5) == 0) task.worker = static_cast<int>(below(2));
    if (seed % 3 == 0 && id > 3 && below(3) == 0) task.parent = below(id);
    if (task.parent != TaskGraph::none) graph.tasks[task.parent].kinds = on_cores;
    for (Id use = 0, count = below(4), first = below(8); use < count; ++use) {
      const auto mode = static_cast<Mode>(below(2) == 0 ? 0 : below(4));
      const Id own = task.parent == TaskGraph::none ? 0 : 8 * (task.parent + 1);
      graph.add_use(own + (first + 3 * use) % 8, mode, mode == Mode::read && below(6) == 0);
    }
    const Id earlier = below(id + 1);
    if (earlier < id && graph.tasks[earlier].parent == task.parent && below(4) == 0)
      graph.edges.push_back({earlier, id, seed % 2 * 2.0, 5});
    if (below(20) == 0) graph.holds.push_back({id, task.submitted, {{below(8), Mode::read}}});
  }
  return graph;
}

TEST(EveryPolicy, MakesValidSchedulesOfRandomPrograms) {
  Platform slow = mixed(3, 2, 400, 3);
  slow.overheads = {0.1, 0.2, 0.3, 0.4};
  for (const SchedulerInfo& policy : schedulers()) {
    const std::string name = quick(policy.name);
    for (unsigned seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(seed);
      const TaskGraph graph = random_program(seed);
      for (const Platform& platform : {mixed(2, 1), slow})
        checked(graph, platform, {.scheduler = name, .whole_graph = seed < 6, .window = 16});
    }
  }
}

TEST(SimulatedNoise, DependsOnTheSeedAlone) {
  Platform platform = mixed(3, 2, 400, 2);
  platform.noise = 0.2;
  const TaskGraph graph = random_program(1);
  const auto run = [&](std::uint64_t seed) {
    return checked(graph, platform, {.scheduler = "heft", .seed = seed});
  };
  EXPECT_EQ(starts(run(1)), starts(run(1)));
  EXPECT_NE(starts(run(1)), starts(run(2)));
  EXPECT_NEAR(run(1).prediction_error.value_or(0), 0.16, 0.08);
  EXPECT_EQ(checked(graph, platform, {.scheduler = "eager"}).prediction_error, std::nullopt);
}

TEST(SimulatedTrace, HasTheScheduleTheEdgesAndTheCopies) {
  const TemporaryFolder folder;
  const std::string path = folder.path("run.trace");
  in_order(tasks_of({3, 3, 2}, {{2, 0, 5}, {2, 1, 5}}), equal(2), {}, {.trace = path});
  const Trace trace(path);
  EXPECT_EQ(trace.run_kind(), Trace::RunKind::simulated);
  ASSERT_EQ(trace.task_count(), 3);
  EXPECT_EQ(trace.name(trace.task(2).name), "t1");
  EXPECT_EQ(trace.task(2).started, 7'000'000'000);
  EXPECT_THAT(std::vector(trace.predecessors(2).begin(), trace.predecessors(2).end()),
              ElementsAre(0));
  ASSERT_EQ(trace.transfers().size(), 1);
  EXPECT_EQ(trace.transfers()[0].ended, 7'000'000'000);
}

}  // namespace
}  // namespace tessera::testing
