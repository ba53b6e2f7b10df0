// What lies behind the live window, with the test in the window's place.
#include "live/watcher.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <random>
#include <set>
#include <tessera/tessera.hpp>
#include <unordered_set>

#include "live/tally.hpp"
#include "support/display.hpp"
#include "support/random_program.hpp"
#include "support/test_device.hpp"

namespace tessera::testing {
namespace {

using live::Tally;
using live::Watcher;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Throws if what it is told is not what a policy that had been there from the start could hear.
class Strict final : public Scheduler {
 public:
  [[nodiscard]] Traits traits() const override { return {.sees_window = true}; }
  void announce(std::span<const Task> tasks) override {
    for (const Task task : tasks) {
      for (const Edge& edge : task.predecessors())
        require(known_.contains(edge.task), "a stranger");
      require(known_.insert(task).second, "announced twice");
    }
  }
  void push(Task task) override {
    require(known_.contains(task), "pushed unannounced");
    ready_.push_back(task);
  }
  std::optional<Task> pop(Worker worker) override {
    const auto found =
        std::ranges::find_if(ready_, [&](Task task) { return worker.can_run(task); });
    if (found == ready_.end()) return std::nullopt;
    const Task task = *found;
    ready_.erase(found);
    popped_.insert(task);
    return task;
  }
  void done(Task task, Worker /*worker*/) override {
    require(popped_.erase(task) == 1 && known_.erase(task) == 1, "done but never popped");
  }

 private:
  static void require(bool holds, const char* what) {
    if (!holds) throw std::logic_error(what);
  }
  std::unordered_set<Task> known_;
  std::unordered_set<Task> popped_;
  std::vector<Task> ready_;
};
TESSERA_SCHEDULER(Strict, "strict", "For tests")

class Loser final : public Scheduler {
 public:
  void push(Task /*task*/) override {}
  std::optional<Task> pop(Worker /*worker*/) override { return std::nullopt; }
};

class Watching : public ::testing::Test {
 public:
  ~Watching() noexcept override = default;

 protected:
  /// A task for each of 3 by 2 tiles.
  void submit_step() {
    for (Index i = 0; i < 6; ++i) {
      rt_.submit(
          "add",
          [this](GridView<int> tile) {
            ++tile(0, 0);
            ++ran_;
          },
          write(grid_.tile(i % 3, i / 3)));
    }
  }
  /// Takes steps on another thread until `stop_`, and returns how many.
  std::future<Index> start_program() {
    return std::async(std::launch::async, [this] {
      Index step = 0;
      for (; !stop_; ++step) {
        watcher_.reach(step, [&] { return LivePicture{1, 1, 1, {}, {static_cast<float>(ran_)}}; });
        submit_step();
      }
      rt_.wait();
      return step;
    });
  }
  bool sees(const std::function<bool(const live::Status&)>& condition) {
    return eventually([&] {
      tally_.add(watcher_.take_news());
      return condition(tally_.status());
    });
  }
  bool rests_after(std::size_t tasks) {
    return sees(
        [&](const live::Status& status) { return status.resting && status.tasks == tasks; });
  }
  /// The tile that each worker has in hand, by its number.
  bool sees_in_hand(const std::vector<Index>& tiles) {
    return sees([&](const live::Status&) {
      std::vector<Index> held;
      for (const live::WorkerNews& worker : tally_.workers()) {
        if (worker.work)
          held.push_back(worker.work->tile->index.x + 3 * worker.work->tile->index.y);
      }
      return held == tiles;
    });
  }
  void end_program() {
    stop_ = true;
    watcher_.close();
  }

  std::atomic<int> ran_ = 0;
  std::atomic<bool> stop_ = false;
  Runtime rt_{{.scheduler = "strict", .cpus = 2, .devices = "none", .cost_models = "none"}};
  Grid<int> grid_ = rt_.grid<int>({.size = {30, 20}, .tile = {10, 10}});
  Watcher watcher_{{.paused = true, .speed = LiveSpeed::full}};
  Tally tally_{{}};
};

TEST_F(Watching, APauseHoldsEveryTaskAndSingleStepsGoRoundTheWorkers) {
  watcher_.watch(rt_);
  submit_step();
  ASSERT_TRUE(sees([&](auto&) { return tally_.workers()[0].work && tally_.workers()[1].work; }));
  EXPECT_EQ(ran_, 0);
  std::multiset<int> workers;
  for (int tasks = 1; tasks <= 2; ++tasks) {
    watcher_.run_one_task();
    ASSERT_TRUE(rests_after(tasks));
    EXPECT_EQ(ran_, tasks);
  }
  for (const auto& [key, cell] : tally_.cells()) workers.insert(cell.worker);
  EXPECT_THAT(workers, ElementsAre(0, 1));
  watcher_.pause(false);
  rt_.wait();
  EXPECT_EQ(ran_, 6);
}

TEST_F(Watching, AStepRunsExactlyOneAndDrawsIt) {
  watcher_.watch(rt_);
  std::future<Index> program = start_program();
  for (Index step = 1; step <= 3; ++step) {
    watcher_.run_one_step();
    EXPECT_TRUE(sees([&](auto& status) { return status.resting && status.step == step; }));
    EXPECT_EQ(ran_, 6 * step);
    EXPECT_EQ(tally_.range()->first, 6 * step);
  }
  watcher_.run_one_task();  // The program has yet to submit it.
  EXPECT_TRUE(rests_after(19));
  end_program();
  const Index steps = program.get();
  EXPECT_EQ(ran_, 6 * steps);
}

TEST_F(Watching, DataInPlaceIsDrawnOnlyBetweenTasksAndStepsFollowTheWork) {
  std::atomic<int> overlaps = 0;
  watcher_.watch(rt_);
  watcher_.draw_between_tasks([&] {
    const int before = ran_;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    overlaps += ran_ - before;
    return LivePicture{1, 1, 1, {}, {static_cast<float>(before)}};
  });
  for (Index step = 0; step < 200; ++step) {
    watcher_.reach(step, {});  // It does not wait.
    submit_step();
  }
  watcher_.set_speed(LiveSpeed::full);
  watcher_.run_one_step();
  EXPECT_TRUE(sees([&](auto& status) {
    return status.resting && status.step == 1 && tally_.range() && tally_.range()->first == ran_;
  }));
  watcher_.pause(false);
  watcher_.finish();
  EXPECT_EQ(ran_, 1200);
  EXPECT_EQ(overlaps, 0);
}

TEST_F(Watching, ANewPolicyPlacesTheTasksInHandAnew) {
  watcher_.watch(rt_);
  submit_step();
  watcher_.set_policy("static:block");
  EXPECT_TRUE(sees_in_hand({0, 3}));
  EXPECT_THAT([&] { watcher_.set_policy("nonsense"); },
              ThrowsMessage<OptionError>(HasSubstr("nonsense")));
  watcher_.set_policy("strict");
  EXPECT_TRUE(sees_in_hand({0, 1}));
  watcher_.set_policy("static:cyclic");
  watcher_.close();
  watcher_.finish();
  EXPECT_EQ(ran_, 6);
  EXPECT_EQ(rt_.scheduler_name(), "static:cyclic");
}

TEST_F(Watching, ANewPolicyHearsNothingOfATaskThatIsStillRunning) {
  std::promise<void> changed;
  watcher_.pause(false);
  watcher_.watch(rt_);
  rt_.submit("long", [&](GridView<int>) { changed.get_future().wait(); }, write(grid_));
  submit_step();
  EXPECT_TRUE(
      sees([&](auto&) { return tally_.workers()[0].running || tally_.workers()[1].running; }));
  watcher_.set_policy("strict");
  rt_.submit("other", [] {});
  EXPECT_TRUE(sees([](auto& status) { return status.tasks == 1; }));
  changed.set_value();
  rt_.wait();
  EXPECT_EQ(ran_, 6);
}

TEST_F(Watching, APauseCountsAsHeldUpAndARunningTaskDoesNot) {
  constexpr std::chrono::duration<double> a_while(0.03);
  watcher_.watch(rt_);
  std::promise<void> may_end;
  rt_.submit("long", [&](GridView<int>) { may_end.get_future().wait(); }, write(grid_));
  EXPECT_TRUE(sees([&](auto&) { return tally_.workers()[0].work || tally_.workers()[1].work; }));
  std::this_thread::sleep_for(a_while);
  watcher_.run_one_task();
  EXPECT_TRUE(
      sees([&](auto&) { return tally_.workers()[0].running || tally_.workers()[1].running; }));
  const double held_up = watcher_.seconds_held_up();
  EXPECT_GE(held_up, a_while.count());
  std::this_thread::sleep_for(a_while);
  may_end.set_value();
  rt_.wait();
  EXPECT_EQ(watcher_.seconds_held_up(), held_up);

  watcher_.reach(1, [&] {
    std::this_thread::sleep_for(a_while);
    watcher_.pause(false);
    return LivePicture{1, 1, 1, {0}};
  });
  EXPECT_GE(watcher_.seconds_held_up(), held_up + a_while.count());
}

TEST_F(Watching, TasksThatOneWorkerPopsAndAnotherRunsComeToAnEnd) {
  watcher_.pause(false);
  watcher_.watch(rt_);
  std::promise<void> may_end;
  rt_.submit("long", [&] { may_end.get_future().wait(); }, on(1));
  // Worker 0 runs short of stacks for these, and puts off the tasks that it pops after them.
  const auto parent = [this] {
    rt_.submit("child", [] {}, on(1));
    rt_.wait();
  };
  for (int i = 0; i < 300; ++i) rt_.submit("parent", parent, on(0));
  submit_step();
  EXPECT_TRUE(sees([&](auto&) {
    const std::optional<live::Work>& latest = tally_.workers()[0].work;
    return latest && latest->tile;
  }));
  may_end.set_value();
  rt_.wait();
  watcher_.pause(true);
  EXPECT_TRUE(watcher_.take_news().status.resting);
}

TEST_F(Watching, CancellingEndsAPause) {
  watcher_.watch(rt_);
  submit_step();
  rt_.cancel();
  EXPECT_THROW(rt_.wait(), Cancelled);
  EXPECT_EQ(ran_, 0);
}

TEST_F(Watching, OnceClosedItLeavesAtTheNextStep) {
  watcher_.watch(rt_);
  submit_step();
  watcher_.close();
  EXPECT_EQ(watcher_.steps_to_picture(0), 1);
  watcher_.reach(1, {});
  EXPECT_EQ(watcher_.steps_to_picture(1), std::numeric_limits<Index>::max());
  submit_step();
  rt_.wait();
  EXPECT_EQ(ran_, 12);
  EXPECT_EQ(watcher_.take_news().status.tasks, 6);
}

TEST_F(Watching, APolicyThatLosesATaskIsStillCaughtAndNamed) {
  register_scheduler("loser", "For tests",
                     []() -> std::unique_ptr<Scheduler> { return std::make_unique<Loser>(); });
  watcher_.watch(rt_);
  watcher_.set_policy("loser");
  submit_step();
  EXPECT_THAT([&] { rt_.wait(); }, ThrowsMessage<SchedulerError>(HasSubstr("'loser' lost task")));
}

TEST_F(Watching, TilesLieWhereTheirCellsAre) {
  const auto frames = [&] {
    tally_.add(watcher_.take_news());
    std::vector<std::array<double, 4>> all;
    for (const auto& [key, cell] : tally_.cells()) {
      all.push_back({cell.frame.left, cell.frame.top, cell.frame.right, cell.frame.bottom});
    }
    return all;
  };
  watcher_.pause(false);
  watcher_.watch(rt_);
  watcher_.show([] { return LivePicture{6, 4, 1, std::vector<std::uint8_t>(24)}; });
  const Matrix<int> matrix = rt_.matrix<int>(40, 60, 10);
  rt_.submit("block", [](MatrixView<int>) {}, write(matrix.block(10, 40, 10, 20)));
  rt_.wait();
  EXPECT_THAT(frames(), ElementsAre(ElementsAre(4, 1, 5, 2), ElementsAre(5, 1, 6, 2)));

  grid_.set_name("words");
  watcher_.place("words", {{-100, 5}, {60, 20}}, 2);
  rt_.submit("tile", [](GridView<int>) {}, write(grid_.tile(2, 1)));
  rt_.wait();
  EXPECT_THAT(frames(), ElementsAre(ElementsAre(-60, 15, -40, 25)));

  EXPECT_THAT([&] { watcher_.show([] { return LivePicture{6, 4, 3, {1, 2, 3}}; }); },
              ThrowsMessage<Error>(HasSubstr("6 by 4 pixels")));
}

TEST(LiveColours, NumbersSpanTheColourMapAndNoneIsLost) {
  Tally tally({});
  tally.add({.picture = LivePicture{3, 1, 1, {}, {-2, NAN, 6}}});
  EXPECT_EQ(tally.range(), std::pair(-2.0, 6.0));
  // Viridis begins at #440154 and ends at #fde725.
  EXPECT_THAT(tally.picture()->pixels, ElementsAre(0x44, 1, 0x54, 255, 0, 0, 0xfd, 0xe7, 0x25));
}

struct OnTestDevice {
  using Backend = TestBackend;
  static void launch(TestContext& context, const Work& work) { context.enqueue(work); }
};

// The programs have children, replays, reductions and errors.
TEST(LivePolicies, EveryChangeGivesTheSequentialResult) {
  std::vector<std::string> names;
  for (const SchedulerInfo& policy : schedulers()) {
    if (policy.name != "loser") names.push_back(policy.name);
  }
  for (unsigned seed = 1; seed <= 8 && !HasFailure(); ++seed) {
    install_test_devices({.seed = seed});
    Runtime rt({.cpus = 3, .devices = seed % 4 == 0 ? "test" : "none", .cost_models = "none"});
    Watcher watcher({.speed = LiveSpeed::full});
    watcher.watch(rt);
    const std::jthread user([&](const std::stop_token& stop) {
      std::mt19937 random(seed);
      while (!stop.stop_requested()) {
        watcher.set_policy(random() % 2 == 0 ? "strict" : names[random() % names.size()]);
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 200));
      }
    });
    RandomRun<OnTestDevice>(rt, seed, {.exceptions = seed % 2 == 0}).check();
  }
}

}  // namespace
}  // namespace tessera::testing
