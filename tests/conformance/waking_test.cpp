// No task is left waiting while a worker is idle, whatever the workers were doing before.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <random>
#include <tessera/tessera.hpp>
#include <thread>

namespace tessera::testing {
namespace {

using namespace std::chrono_literals;

constexpr int workers = 3;

/// Tasks that end only when all of them have started, so that each needs a worker of its own.
class Meeting {
 public:
  void submit(Runtime& rt) {
    rt.submit("guest", [this] {
      ++arrived_;
      if (!all_arrive()) missed_ = true;
    });
  }
  [[nodiscard]] bool all_arrive() const {
    const auto limit = std::chrono::steady_clock::now() + 20s;
    while (arrived_ < workers && std::chrono::steady_clock::now() < limit)
      std::this_thread::sleep_for(20us);
    return arrived_ == workers;
  }
  [[nodiscard]] bool missed() const { return missed_; }

 private:
  std::atomic<int> arrived_{0};
  std::atomic<bool> missed_{false};
};

/// Leaves the workers searching, asleep, running in order, or to a thread that goes solo.
void lead_up(Runtime& rt, const Value<int>& counter, int& expected, std::mt19937& random) {
  const auto add = [&] {
    rt.submit("add", [](int& count) { ++count; }, write(counter));
    ++expected;
  };
  const unsigned way = random() % 4;
  if (way == 0) std::this_thread::sleep_for(std::chrono::microseconds(random() % 400));
  for (int i = 0; way == 1 && i < 2000; ++i) add();
  for (int i = 0; way == 2 && i < 100; ++i) {
    add();
    rt.wait();
  }
}

class Waking : public ::testing::TestWithParam<const char*> {};

TEST_P(Waking, EveryWorkerComesWhenItIsNeeded) {
  Runtime rt({.scheduler = GetParam(), .cpus = workers, .devices = "none"});
  const auto counter = rt.value<int>();
  int expected = 0;
  std::mt19937 random(1);  // NOLINT(cert-*): the same program in every run
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    lead_up(rt, counter, expected, random);
    Meeting meeting;
    const auto invite = [&] {
      for (int i = 0; i < workers; ++i) meeting.submit(rt);
    };
    random() % 3 == 0 ? rt.submit("host", invite) : invite();
    // Tasks start even if the program makes no further call.
    if (random() % 2 == 0) {
      EXPECT_TRUE(meeting.all_arrive());
    }
    rt.wait();
    ASSERT_FALSE(meeting.missed());
  }
  EXPECT_EQ(rt.get(counter), expected);
}

TEST_P(Waking, QuickWaitsKeepErrorsChildrenAndOtherThreads) {
  Runtime rt({.scheduler = GetParam(), .cpus = workers, .devices = "none"});
  std::atomic<int> errors{0};
  const auto quick_waits = [&rt, &errors] {
    int count = 0;
    for (int i = 1; i <= 3000; ++i) {
      rt.submit("step", [&rt, &count, i] {
        if (i % 100 == 50) return rt.submit("child", [&count] { ++count; }, priority(1));
        ++count;
        if (i % 100 == 0) throw std::runtime_error("planted");
      });
      try {
        rt.wait();
      } catch (const std::runtime_error&) {
        ++errors;  // Another thread's wait may be the one that collects it.
      }
      ASSERT_EQ(count, i);
    }
  };
  quick_waits();
  EXPECT_EQ(errors, 30);
  const std::jthread other(quick_waits);
  quick_waits();
}

INSTANTIATE_TEST_SUITE_P(Bundled, Waking, ::testing::Values("auto", "heft"));

}  // namespace
}  // namespace tessera::testing
