// A user's policy, faulty policies, and what the bundled ones promise on CPU workers.
#include <algorithm>
#include <deque>
#include <mutex>
#include <tessera/scheduler.hpp>

#include "common.hpp"

namespace tessera::testing {
namespace {

class Fifo : public Scheduler {
 public:
  void push(Task task) override { ready_.push_back(task); }

  std::optional<Task> pop(Worker worker) override {
    auto it = std::ranges::find_if(ready_, [&](Task task) { return worker.can_run(task); });
    if (it == ready_.end()) return std::nullopt;
    Task task = *it;
    ready_.erase(it);
    return task;
  }

 protected:
  std::deque<Task> ready_;
};
TESSERA_SCHEDULER(Fifo, "fifo", "Oldest ready task first")

/// Submits tasks with these priorities while the only worker is busy, and returns their positions
/// in the order in which they ran. With `dependent`, the worker releases them all at once.
std::vector<int> order_of(Runtime& rt, const std::vector<int>& priorities, bool dependent) {
  const auto value = rt.value<int>();
  const auto input = dependent ? value : rt.value<int>();
  std::vector<int> order;
  Blocker blocker;
  blocker.start(rt, write(value));
  for (int i = 0; i < std::ssize(priorities); ++i) {
    const Do task{[&order, i] { order.push_back(i); }};
    if (priorities[i] == 0) {
      rt.submit("plain", task, read(input));
    } else {
      rt.submit("with a priority", task, read(input), priority(priorities[i]));
    }
  }
  blocker.release();
  rt.wait();
  return order;
}

TEST(UsersPolicy, DecidesTheOrder) {
  Runtime rt(on_cpus(1, "fifo"));
  EXPECT_EQ(rt.scheduler_name(), "fifo");
  EXPECT_EQ(order_of(rt, {1, 0, 3, 2}, false), (std::vector{0, 1, 2, 3}));
}

/// Notes what it is told and asked. It has no lock, so calls that overlap show as errors.
class Witness final : public Fifo {
 public:
  static inline std::vector<std::string> pushed;
  static inline std::size_t finished = 0;

  [[nodiscard]] Traits traits() const override { return {.takes_parameter = true}; }
  void start(const Setup& setup) override {
    pushed = {setup.parameter + " on " + std::to_string(setup.machine.workers.size())};
    finished = 0;
  }
  void push(Task task) override {
    const Call call(inside_);
    std::string facts(task.name());
    if (const auto tile = task.tile()) {
      facts += " at " + std::to_string(tile->index.x) + "," + std::to_string(tile->index.y) +
               " priority " + std::to_string(task.priority()) + " cost " +
               std::to_string(static_cast<int>(task.cost())) + " bytes " +
               std::to_string(task.bytes());
    }
    if (const auto worker = task.released_by()) facts += " from " + worker->name();
    pushed.push_back(facts);
    Fifo::push(task);
  }
  std::optional<Task> pop(Worker worker) override {
    const Call call(inside_);
    return Fifo::pop(worker);
  }
  void done(Task /*task*/, Worker /*worker*/) override {
    const Call call(inside_);
    ++finished;
  }

 private:
  struct Call {
    explicit Call(std::atomic<int>& inside) : inside(inside) { EXPECT_EQ(++inside, 1); }
    ~Call() { --inside; }
    std::atomic<int>& inside;
  };
  std::atomic<int> inside_{0};
};
TESSERA_SCHEDULER(Witness, "witness", "Notes every task")

TEST(UsersPolicy, IsToldOfTheMachineAndOfEachTask) {
  Runtime rt(on_cpus(2, "witness:word"));
  const auto matrix = rt.matrix<int>(6, 6, 2);
  Blocker blocker;
  blocker.start(rt, write(matrix.tile(0, 1)), on(1));
  rt.submit("next", nothing(), read(matrix.tile(0, 1)), write(matrix.tile(2, 0)), priority(4),
            cost(3));
  blocker.release();
  rt.wait();
  EXPECT_EQ(Witness::pushed,
            (std::vector<std::string>{"word on 2", "blocker at 0,1 priority 0 cost 1 bytes 16",
                                      "next at 2,0 priority 4 cost 3 bytes 32 from cpu1"}));
}

TEST(UsersPolicy, SeesEveryTaskAndIsNeverCalledTwiceAtOnce) {
  Runtime rt(on_cpus(4, "witness"));
  const auto sum = rt.value<int>();
  const Action work = [&] {
    for (int i = 0; i < 200; ++i) rt.submit("part", add, reduce(sum, 0, std::plus{}), 1);
  };
  work();
  rt.submit("parent", Do{work}, write(sum));
  rt.replay(rt.record(work), 3);
  rt.wait();
  EXPECT_EQ(rt.get(sum), 1000);
  EXPECT_EQ(std::ranges::count_if(Witness::pushed,
                                  [](const auto& facts) { return facts.starts_with("part"); }),
            2000);
  EXPECT_EQ(Witness::finished, rt.task_count());
}

constexpr std::string_view victim = "the victim, which has a long name";

/// Commits the fault that its parameter names, on the victim.
template <bool concurrent>
class Faulty final : public Fifo {
 public:
  [[nodiscard]] Traits traits() const override {
    return {.concurrent = concurrent, .run_at_once = concurrent, .takes_parameter = true};
  }
  void start(const Setup& setup) override {
    fault_ = setup.parameter;
    throw_if("start");
  }
  void push(Task task) override {
    const std::lock_guard lock(mutex_);
    if (task.name() == victim) {
      throw_if("push");
      if (fault_ == "lose") return;
      if (fault_ == "twice") Fifo::push(task);
      has_victim_ = true;
    }
    Fifo::push(task);
  }
  std::optional<Task> pop(Worker worker) override {
    const std::lock_guard lock(mutex_);
    if (has_victim_) throw_if("pop");
    if (ready_.empty() || (fault_ != "misplace" && fault_ != "twice")) return Fifo::pop(worker);
    // The first task, with no look at it, to the wrong worker for the victim or to any.
    if (fault_ == "misplace" && worker.index() == 1) return std::nullopt;
    if (fault_ == "twice" && worker.index() == 0) return std::nullopt;
    const Task task = ready_.front();
    ready_.pop_front();
    return task;
  }
  void done(Task task, Worker /*worker*/) override {
    if (task.name() == victim) throw_if("done");
  }

 private:
  void throw_if(std::string_view call) const {
    if (fault_ == call) throw Mishap("its own words");
  }

  std::mutex mutex_;
  std::string fault_;
  bool has_victim_ = false;
};
TESSERA_SCHEDULER(Faulty<false>, "faulty", "Breaks a rule")
TESSERA_SCHEDULER(Faulty<true>, "concurrent-faulty", "Breaks a rule")

/// The error names the policy and has the words, every task still runs once, and nothing hangs.
void expect_blamed(const std::string& policy, std::string_view fault, std::string_view detail) {
  for (const bool nested : {false, true}) {
    SCOPED_TRACE(policy + (nested ? ", in a child" : ""));
    Runtime rt(on_cpus(2, policy));
    const auto value = rt.value<int>();
    const Action work = [&] {
      // Otherwise a later task could take the victim's place in memory, and with it the blame.
      const auto until_all_are_submitted = rt.acquire(write(value));
      rt.submit("before", append, write(value), 1);
      rt.submit(victim, append, write(value), 2, on(1));
      rt.submit("after", append, write(value), 3, on(1));
    };
    nested ? rt.submit("parent", Do{work}, write(value)) : work();
    expect_error<SchedulerError>({policy, fault, detail}, [&] { rt.wait(); });
    EXPECT_EQ(rt.get(value), 123);
    expect_usable(rt);
  }
}

void expect_both_blamed(const std::string& parameter, std::string_view fault,
                        std::string_view detail) {
  expect_blamed("faulty:" + parameter, fault, detail);
  expect_blamed("concurrent-faulty:" + parameter, fault, detail);
}

TEST(FaultyPolicy, LosesATask) { expect_both_blamed("lose", "lost", victim); }

// The task may be gone by then, so only the start of its name is known.
TEST(FaultyPolicy, ReturnsATaskTwice) { expect_both_blamed("twice", "twice", "the victim"); }

TEST(FaultyPolicy, GivesATaskToAWorkerThatCannotRunIt) {
  expect_both_blamed("misplace", "cpu0, which cannot run it", victim);
}

TEST(FaultyPolicy, ThrowsInPush) { expect_both_blamed("push", "its own words", "the victim"); }

TEST(FaultyPolicy, ThrowsInPop) { expect_both_blamed("pop", "its own words", "asked it"); }

TEST(FaultyPolicy, ThrowsInDone) { expect_blamed("faulty:done", "its own words", victim); }

TEST(FaultyPolicy, ThrowsInStart) {
  expect_error<SchedulerError>({"faulty", "its own words"},
                               [] { const Runtime rt(on_cpus(1, "faulty:start")); });
}

TEST(FaultyPolicy, IsFoundOutByGetByAFullWindowAndByTheDestructor) {
  for (const int tasks_after : {0, 100}) {
    expect_error<SchedulerError>({"lost", victim}, [&] {
      Options options = on_cpus(2, "faulty:lose");
      options.window = 8;
      Runtime rt(options);
      const auto value = rt.value<int>();
      rt.submit(victim, add, write(value), 1);
      for (int i = 0; i < tasks_after; ++i) rt.submit("after", add, write(value), 1);
      EXPECT_EQ(rt.get(value), 1 + tasks_after);
    });
  }
  expect_error<SchedulerError>({"lost", victim}, [] {
    Runtime rt(on_cpus(1, "faulty:lose"));
    rt.submit(victim, nothing());
  });
}

TEST(PolicyNames, ThatAreMistypedListTheRealOnes) {
  const auto start = [](const char* name) { return [=] { const Runtime rt(on_cpus(1, name)); }; };
  expect_error<OptionError>({"'hfet'", "auto", "ws", "heft", "static", "fifo"}, start("hfet"));
  expect_error<OptionError>({"'cylic'", "static:block", "static:cyclic"}, start("static:cylic"));
  expect_error<OptionError>({"'ws'", "no parameter", "'4'"}, start("ws:4"));
}

TEST(Priorities, OrderTheReadyTasks) {
  under_every_policy(on_cpus(1), [](Runtime& rt) {
    for (const bool dependent : {false, true}) {
      SCOPED_TRACE(dependent ? "released by a task" : "ready when submitted");
      EXPECT_EQ(order_of(rt, {0, 2, -1, 5, 2, 1}, dependent), (std::vector{3, 1, 4, 5, 0, 2}));
      EXPECT_EQ(order_of(rt, {-1, 0}, dependent), (std::vector{1, 0}));
    }
  });
}

TEST(Priorities, LetAnUrgentTaskCutIntoAChain) {
  under_every_policy(on_cpus(1), [](Runtime& rt) {
    const auto value = rt.value<int>();
    std::atomic<int> links{0};
    Blocker blocker;
    blocker.start(rt, write(value));
    for (int i = 0; i < 100; ++i) rt.submit("link", counts(links), write(value));
    rt.submit("urgent", Do{[&] { EXPECT_EQ(links, 0); }}, priority(1));
    blocker.release();
    rt.wait();
  });
}

TEST(Places, AreKeptByEveryPolicy) {
  under_every_policy(on_cpus(3), [](Runtime& rt) {
    const auto value = rt.value<int>();
    const auto expect_on = [&](Place place, int worker) {
      rt.submit("placed", Do{[&rt, worker] { EXPECT_EQ(rt.this_worker().index(), worker); }},
                write(value), place);
    };
    for (int round = 0; round < 20; ++round) {
      expect_on(on(2), 2);
      expect_on(on("cpu0"), 0);
      expect_on(on(rt.machine().workers[1]), 1);
      rt.submit("any core", add, write(value), 1, on(cpu));
    }
    EXPECT_EQ(rt.get(value), 20);
  });
}

/// The worker that writes each tile of a matrix of 4 by 4 tiles, row after row.
std::string owners(const Options& options) {
  Runtime rt(options);
  const auto matrix = rt.matrix<int>(8, 8, 2);
  std::string map = "....|....|....|....";
  for (int row = 0; row < 4; ++row) {
    for (int col = 0; col < 4; ++col) {
      const Do note{[&, row, col] {
        map[5 * row + col] = static_cast<char>('0' + rt.this_worker().index());
      }};
      rt.submit("note", note, read(matrix.tile(0, 0)), write(matrix.tile(row, col)));
    }
  }
  rt.wait();
  return map;
}

TEST(Static, DealsTilesInBlocksOrCyclically) {
  EXPECT_EQ(owners(on_cpus(2, "static")), "0011|0011|0011|0011");
  EXPECT_EQ(owners(on_cpus(4, "static:block")), "0123|0123|0123|0123");
  EXPECT_EQ(owners(on_cpus(2, "static:cyclic")), "0101|0101|0101|0101");
  EXPECT_EQ(owners(on_cpus(4, "static:cyclic")), "0202|1313|0202|1313");
}

TEST(Static, FollowsTheUsersMappingAndRefusesAWorkerThatIsNotThere) {
  Options options = on_cpus(3, "static");
  options.mapping = [](const TilePosition& tile, int workers) {
    EXPECT_EQ(tile.count, (Index3{4, 4, 1}));
    return static_cast<int>(tile.index.x + 2 * tile.index.y) % workers;
  };
  EXPECT_EQ(owners(options), "0210|1021|2102|0210");
  options.mapping = [](const TilePosition& /*tile*/, int workers) { return workers; };
  expect_error<SchedulerError>({"'static'", "'note'", "worker 3", "0 to 2"},
                               [&] { owners(options); });
}

}  // namespace
}  // namespace tessera::testing
