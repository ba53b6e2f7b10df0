// The less usual ways to write a task, its arguments and its data.
#include <array>
#include <ranges>

#include "common.hpp"

namespace tessera::testing {
namespace {

using Pointer = std::unique_ptr<int>;

TEST(Forms, MoveOnlyArgumentsMixWithOthers) {
  Runtime rt(on_cpus(2));
  const auto sum = rt.vector<int>(1);
  std::vector<Pointer> many;
  many.push_back(std::make_unique<int>(1));
  // NOLINTBEGIN(performance-unnecessary-value-param)
  rt.submit(
      "many", [](std::vector<Pointer> all, std::span<int> to) { to[0] += *all[0]; },
      std::move(many), write(sum));
  rt.submit(
      "mixed", [](Pointer one, std::string& text, auto& to) { to[0] += *one + std::stoi(text); },
      std::make_unique<int>(10), std::string("100"), write(sum));
  // NOLINTEND(performance-unnecessary-value-param)
  rt.submit(Kernel{"kernel",
                   cpu([one = std::make_unique<int>(1000)](std::span<int> to) { to[0] += *one; })},
            write(sum));
  EXPECT_EQ(rt.get(sum)[0], 1111);
}

TEST(Forms, MemberFunctionsBracesAndMoveOnlyBodies) {
  struct Adder {
    int amount;
    void add(const Range<int&>& values) const {
      for (int& value : values) value += amount;
    }
  };
  Runtime rt(on_cpus(2));
  const auto a = rt.value<int>();
  const auto b = rt.value<int>();
  rt.replay(rt.record([&, amount = std::make_unique<int>(2)] {
    rt.submit("add", &Adder::add, Adder{*amount}, write({a, b}));
  }),
            3);
  EXPECT_EQ(rt.get(a) + rt.get(b), 12);
}

TEST(Forms, ARangeMayKeepOnlyItsCurrentHandles) {
  Runtime rt(on_cpus(2));
  const auto pair = [&](int i) { return std::array{rt.value(2 * i), rt.value(2 * i + 1)}; };
  std::vector<int> seen;
  rt.submit(
      "look", [&](const Range<const int&>& all) { seen.assign(all.begin(), all.end()); },
      read(std::views::iota(0, 3) | std::views::transform(pair) | std::views::join));
  rt.wait();
  EXPECT_EQ(seen, (std::vector{0, 1, 2, 3, 4, 5}));
}

TEST(Forms, AReductionsCopiesGoWithItsTemporaryTarget) {
  Runtime rt(on_cpus(2));
  const auto token = std::make_shared<int>();
  using Token = std::shared_ptr<int>;
  constexpr int steps = 10'000;
  for (int step = 0; step < steps; ++step) {
    const auto target = rt.value<Token>();
    rt.submit(
        "part", [&](Token& copy) { copy = token; },
        reduce(target, Token{}, [](Token&, const Token&) {}));
    EXPECT_EQ(rt.get(target), nullptr);
  }
  EXPECT_LT(token.use_count(), steps / 2);
}

TEST(Forms, ARuntimeInsideATaskHasAllTheCores) {
  const Options every_core{.devices = "none"};
  Runtime outer(every_core);
  const int cores = outer.machine().count(cpu);
  for (int worker = 0; worker < cores; ++worker) {
    outer.submit("inner", Do{[&] { EXPECT_EQ(Runtime(every_core).machine().count(cpu), cores); }},
                 on(worker));
  }
  outer.wait();
}

TEST(Forms, AWorkerThatIsShortOfStacksLeavesTasksToOthers) {
  Runtime rt(on_cpus(2, "heft"));
  Blocker blocker;
  blocker.start(rt, on(1));
  // Worker 0 suspends all of these, whose children wait for worker 1.
  const Do parent{[&] {
    rt.submit("child", Do{[] {}}, on(1), priority(-1));
    rt.wait();
  }};
  for (int i = 0; i < 600; ++i) rt.submit("parent", parent, on(0));
  std::atomic<int> on_other{0};
  for (int i = 0; i < 50; ++i) rt.submit("free", Do{[&] { on_other += rt.this_worker().index(); }});
  pause_briefly();
  blocker.release();
  rt.wait();
  EXPECT_GT(on_other, 0);
}

}  // namespace
}  // namespace tessera::testing
