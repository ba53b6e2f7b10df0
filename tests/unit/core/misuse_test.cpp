// Each misuse gets an error that names the task and the remedy, and leaves the runtime usable.
#include <cmath>
#include <cstdint>
#include <memory>

#include "common.hpp"

namespace tessera::testing {
namespace {

// No handle can be taken from a temporary owner. must_not_compile.cpp has the other compile errors.
template <class Owner>
concept GivesHandle = requires { std::declval<Owner>().handle(); };
template <class Owner>
concept GivesTile = requires { std::declval<Owner>().tile(0, 0); };
template <class Owner>
concept GivesBlock = requires { std::declval<Owner>().block(0, 0, 1, 1); };
template <class Owner>
concept GivesRows = requires { std::declval<Owner>().row_block(0); };
template <class Owner>
concept GivesColumns = requires { std::declval<Owner>().col_block(0); };
template <class Owner>
concept GivesHalo = requires { std::declval<Owner>().with_halo(); };
template <class Owner>
concept GivesBox = requires { std::declval<Owner>().with_box(Box{}); };

template <class H>
constexpr bool only_a_kept_owner_converts =
    std::is_convertible_v<Attached<H>&, H> && !std::is_constructible_v<H, Attached<H>> &&
    GivesHandle<Attached<H>&> && !GivesHandle<Attached<H>> &&
    !std::is_copy_constructible_v<Attached<H>> && std::is_move_constructible_v<Attached<H>>;

using MatrixOwner = Attached<Matrix<int>>;
using GridOwner = Attached<Grid<int>>;

TEST(Misuse, NoHandleComesFromATemporaryOwner) {
  EXPECT_TRUE(only_a_kept_owner_converts<Value<int>>);
  EXPECT_TRUE(only_a_kept_owner_converts<Vector<int>>);
  EXPECT_TRUE(only_a_kept_owner_converts<Matrix<int>>);
  EXPECT_TRUE(only_a_kept_owner_converts<Grid<int>>);
  EXPECT_TRUE(GivesTile<MatrixOwner&> && !GivesTile<MatrixOwner>);
  EXPECT_TRUE(GivesBlock<MatrixOwner&> && !GivesBlock<MatrixOwner>);
  EXPECT_TRUE(GivesRows<MatrixOwner&> && !GivesRows<MatrixOwner>);
  EXPECT_TRUE(GivesColumns<MatrixOwner&> && !GivesColumns<MatrixOwner>);
  EXPECT_TRUE(GivesHalo<GridOwner&> && !GivesHalo<GridOwner>);
  EXPECT_TRUE(GivesBox<GridOwner&> && !GivesBox<GridOwner>);
  EXPECT_FALSE((std::is_assignable_v<Value<int>&, Attached<Value<int>>>));
  EXPECT_FALSE((std::is_assignable_v<Matrix<int>&, MatrixOwner>));
}

/// The handle is refused wherever one can be used.
void expect_refused(Runtime& rt, const Value<int>& bad, std::string_view cause,
                    std::string_view remedy) {
  const auto good = rt.value<int>();
  expect_error({"'user'", "argument 2", cause, remedy},
               [&] { rt.submit("user", nothing(), write(good), read(bad)); });
  expect_error({"'user'", cause, remedy},
               [&] { rt.submit("user", nothing(), read(std::vector{good, bad})); });
  expect_error({"'user'", cause, remedy},
               [&] { rt.submit("user", nothing(), reduce(bad, 0, std::plus{})); });
  expect_error({"'user'", cause, remedy},
               [&] { (void)rt.record([&] { rt.submit("user", nothing(), read(bad)); }); });
  expect_error({"get", cause, remedy}, [&] { rt.get(bad); });
  expect_error({"acquire", cause, remedy}, [&] { (void)rt.acquire(write(bad)); });
  expect_error({"reset", cause, remedy}, [&] { rt.reset(bad); });
  rt.submit("parent", Do{[&] { rt.submit("child", nothing(), read(bad)); }});
  expect_error({"'child'", cause, remedy}, [&] { rt.wait(); });
  expect_usable(rt);
}

TEST(Misuse, AHandleOfAnotherRuntime) {
  Runtime rt(on_cpus(2));
  auto other = std::make_unique<Runtime>(on_cpus(1));
  const auto foreign = other->value<int>();
  foreign.set_name("foreign");
  expect_refused(rt, foreign, "'foreign' belongs to another runtime", "Make or attach");
  other.reset();
  expect_refused(rt, foreign, "destroyed", "Make or attach");
}

TEST(Misuse, AHandleWhoseLoanHasEnded) {
  Runtime rt(on_cpus(2));
  int number = 0;
  Value<int> handle;
  Graph graph;
  {
    const auto owner = rt.attach(number);
    owner.set_name("number");
    handle = owner.handle();
    graph = rt.record([&] { rt.submit("recorded", add, write(handle), 1); });
  }
  expect_refused(rt, handle, "'number' has ended", "Keep the result of attach alive");
  expect_error({"replay", "'number' has ended"}, [&] { rt.replay(graph); });
  EXPECT_EQ(number, 0);
}

TEST(Misuse, AnEmptyHandle) {
  Runtime rt(on_cpus(2));
  expect_refused(rt, Value<int>(), "empty", "Get one from the Runtime");
  expect_error({"empty"}, [] { (void)Matrix<int>().tile(0, 0); });
  expect_error({"empty"}, [] { (void)Vector<int>().size(); });
  expect_error({"'user'", "empty"},
               [&] { rt.submit("user", nothing(), overwrite(MatrixBlock<int>())); });
}

TEST(Misuse, AChildTakesWhatItsParentDoesNotHold) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value<int>();
    const auto matrix = rt.matrix<int>(8, 8, 4);
    value.set_name("x");
    matrix.set_name("m");
    const auto expect_not_held = [&](std::string_view data, const Action& child) {
      rt.submit("parent", Do{child}, read(matrix.tile(0, 0)));
      expect_error({"'parent' does not hold", data, "Add that to the parent's accesses"},
                   [&] { rt.wait(); });
    };
    expect_not_held("'child'", [&] { rt.submit("child", nothing(), read(value)); });
    expect_not_held("'x'", [&] { rt.submit("child", nothing(), reduce(value, 0, std::plus{})); });
    expect_not_held("'x'", [&] { rt.get(value); });
    expect_not_held("(1, 0) of matrix 'm'",
                    [&] { rt.submit("child", nothing(), read(matrix.col_block(0))); });
    expect_usable(rt);
  });
}

TEST(Misuse, AChildTakesAStrongerModeThanItsParent) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value(1);
    value.set_name("x");
    const auto expect_too_strong = [&](const Action& child) {
      rt.submit("parent", Do{child}, read(value));
      expect_error({"'child'", "'parent' only reads", "'x'", "write()"}, [&] { rt.wait(); });
    };
    expect_too_strong([&] { rt.submit("child", add, write(value), 1); });
    expect_too_strong([&] { rt.submit("child", assign, overwrite(value), 2); });
    expect_too_strong([&] { rt.submit("child", add, commute(value), 1); });
    expect_too_strong([&] { rt.submit("child", add, reduce(value, 0, std::plus{}), 1); });
    EXPECT_EQ(rt.get(value), 1);
  });
}

TEST(Misuse, WaitingInsideRecord) {
  on_every_runtime([](Runtime& rt) {
    const auto value = rt.value<int>();
    const auto expect_refusal = [&](std::string_view call, const Action& action) {
      expect_error({call, "inside record", "outside the recorded body"}, [&] {
        (void)rt.record([&] {
          rt.submit("recorded", add, write(value), 1);
          action();
        });
      });
    };
    expect_refusal("wait", [&] { rt.wait(); });
    expect_refusal("get", [&] { rt.get(value); });
    expect_refusal("acquire", [&] { (void)rt.acquire(read(value)); });
    expect_refusal("record is", [&] { (void)rt.record([] {}); });
    EXPECT_EQ(rt.get(value), 0);
    expect_usable(rt);
  });
}

TEST(Misuse, SwappingHandlesInARecording) {
  Runtime rt(on_cpus(2));
  auto a = rt.value(1);
  auto b = rt.value(2);
  expect_error({"swap", "whole rotation"}, [&] {
    (void)rt.record([&] {
      rt.submit("step", copy, read(a), write(b));
      std::swap(a, b);
    });
  });
  expect_usable(rt);
}

TEST(Misuse, WhatCannotBeReplayed) {
  Runtime rt(on_cpus(2));
  Runtime other(on_cpus(1));
  const Graph graph = rt.record([&] { rt.submit("recorded", nothing()); });
  expect_error({"empty", "record()"}, [&] { rt.replay(Graph()); });
  expect_error({"another runtime"}, [&] { other.replay(graph); });
  expect_error({"negative"}, [&] { rt.replay(graph, static_cast<std::size_t>(-1)); });
  expect_error({"'counts'", "inside record"}, [&] { rt.submit("counts", nothing(), iteration); });
  expect_error({"'consumes'", "by reference"}, [&] {
    (void)rt.record(
        [&] { rt.submit("consumes", [](std::unique_ptr<int>) {}, std::make_unique<int>()); });
  });
  expect_usable(rt);
}

TEST(Misuse, AKernelThatNoWorkerCanRun) {
  on_every_runtime([](Runtime& rt) {
    const Kernel kernel{"only cuda", cuda(nothing())};
    expect_error({"'only cuda'", "no cpu implementation", "Add one"}, [&] { rt.submit(kernel); });
    rt.submit("parent", Do{[&] { rt.submit(kernel); }});
    expect_error({"'only cuda'", "Add one"}, [&] { rt.wait(); });
    expect_usable(rt);
  });
}

TEST(Misuse, BadHints) {
  Runtime rt(on_cpus(2));
  for (const Place place : {on(2), on(-1), on("cpu2"), on("gpu"), on(""), on(cuda)}) {
    expect_error({"'placed'", "no such worker", "cpu0 to cpu1"},
                 [&] { rt.submit("placed", nothing(), place); });
  }
  for (const double work : {-1.0, std::nan(""), HUGE_VAL}) {
    expect_error({"'costly'", "finite and not negative"},
                 [&] { rt.submit("costly", nothing(), cost(work)); });
  }
  expect_error({"outside a task"}, [&] { (void)rt.this_worker(); });
  expect_usable(rt);
}

TEST(Misuse, OverlappingAttachments) {
  Runtime rt(on_cpus(2));
  std::vector<int> memory(16);
  const std::span all(memory);
  {
    const auto middle = rt.attach(all.subspan(4, 8));
    middle.set_name("middle");
    for (const auto part : {all, all.first(5), all.last(5), all.subspan(6, 1), all.subspan(4, 8)}) {
      expect_error({"overlaps", "'middle'", "Use that handle"}, [&] { (void)rt.attach(part); });
    }
    expect_error({"overlaps"}, [&] { (void)rt.attach(memory[11]); });
    const auto before = rt.attach(all.first(4));
    const auto after = rt.attach(all.last(4));
  }
  // The upper and the lower half of a matrix interleave, and do not overlap.
  const MatrixShape half{.rows = 2, .cols = 4, .ld = 4};
  const auto upper = rt.attach_matrix(all, half);
  expect_error({"overlaps"}, [&] { (void)rt.attach_matrix(all.subspan(1), half); });
  const auto lower = rt.attach_matrix(all.subspan(2), half);
  expect_usable(rt);
}

TEST(Misuse, AnOwnerDestroyedInAnotherTask) {
  Runtime rt(on_cpus(2));
  int number = 0;
  auto owner = rt.attach(number);
  rt.submit("takes the owner", Do{[&] { const auto taken = std::move(owner); }});
  expect_error({"inside a task", "handle()"}, [&] { rt.wait(); });
  expect_usable(rt);
}

TEST(Misuse, WaitingForYourOwnAcquire) {
  on_every_runtime([](Runtime& rt) {
    const auto a = rt.value<int>();
    const auto b = rt.value<int>();
    const Action misuse = [&] {
      auto held = rt.acquire(write(a));
      rt.submit("behind the hold", copy, read(a), write(b));
      expect_error({"wait", "Release the data first"}, [&] { rt.wait(); });
      expect_error({"Release the data first"}, [&] { rt.get(a); });
      expect_error({"Release the data first"}, [&] { (void)rt.acquire(write(a)); });
      expect_error({"Release the data first"}, [&] { rt.get(b); });
      const int value = ++*held;
      held.release();
      rt.wait();
      EXPECT_EQ(rt.get(b), value);
    };
    misuse();
    rt.submit("parent", Do{misuse}, write(a), write(b));
    expect_usable(rt);
  });
}

TEST(Misuse, WaitingForYourOwnAcquireBehindCommutingAndReplayedTasks) {
  on_every_runtime([](Runtime& rt) {
    const auto a = rt.value<int>();
    const auto b = rt.value<int>();
    const auto c = rt.value<int>();
    const Graph graph = rt.record([&] { rt.submit("recorded", copy, read(b), write(c)); });
    auto held = rt.acquire(write(a));
    for (int i = 0; i < 100; ++i) rt.submit("commutes", nothing(), read(a), commute(b));
    rt.replay(graph, 2);
    expect_error({"Release the data first"}, [&] { rt.get(c); });
    held.release();
    expect_usable(rt);
  });
}

TEST(Misuse, ReduceWithAnotherMode) {
  Runtime rt(on_cpus(2));
  const auto sum = rt.value<int>();
  const auto matrix = rt.matrix<int>(8, 8, 4);
  sum.set_name("sum");
  const auto summed = reduce(sum, 0, std::plus{});
  expect_error({"'mixed'", "'sum' is also reduced", "another task"},
               [&] { rt.submit("mixed", nothing(), summed, read(sum)); });
  expect_error({"'mixed'", "'sum' is also reduced", "another task"},
               [&] { rt.submit("mixed", nothing(), write(sum), summed); });
  const auto beside = [&](const MatrixBlock<int>& block) {
    rt.submit("mixed", nothing(), reduce(matrix.tile(0, 0), 0, std::plus{}), read(block));
  };
  expect_error({"'mixed'", "also reduced"}, [&] { beside(matrix.row_block(1)); });
  beside(matrix.tile(1, 0));
  expect_usable(rt);
}

TEST(Misuse, BadShapes) {
  Runtime rt(on_cpus(2));
  std::vector<int> memory(15);
  const std::span few(memory);
  expect_error({"matrix", "-1"}, [&] { rt.matrix<int>(-1, 4); });
  expect_error({"matrix", "-2"}, [&] { rt.matrix<int>(4, 4, -2); });
  expect_error({"grid", "-3"}, [&] { rt.grid<int>({.size = {4, 4}, .halo = -3}); });
  expect_error({"grid", "axis y"}, [&] { rt.grid<int>({.size = {4, 0, 4}}); });
  expect_error({"16", "15"}, [&] { (void)rt.attach_matrix(few, {.rows = 4, .cols = 4}); });
  expect_error({"16", "15"}, [&] { (void)rt.attach_grid(few, {.size = {4, 4}}); });
  expect_error({"ld"}, [&] { (void)rt.attach_matrix(few, {.rows = 4, .cols = 2, .ld = 3}); });

  const auto matrix = rt.matrix<int>(8, 8, 4);
  const auto grid = rt.grid<int>({.size = {8, 4}, .tile = {4, 4}});
  expect_error({"no tile (2, 0)"}, [&] { (void)matrix.tile(2, 0); });
  expect_error({"no tile (0, -1)"}, [&] { (void)grid.tile(0, -1); });
  expect_error({"does not lie within"}, [&] { (void)matrix.block(6, 0, 3, 1); });
  expect_error({"does not lie within"}, [&] { (void)matrix.block(2, 2, -1, 1); });
  expect_error({"does not lie within"}, [&] { (void)matrix.block(1, 0, PTRDIFF_MAX, 1); });
  expect_error({"halo", "-1"}, [&] { (void)grid.with_halo(-1); });
  expect_error({"'halo writer'", "only be read", "without it"},
               [&] { rt.submit("halo writer", nothing(), write(grid.tile(0, 0).with_halo())); });
  expect_error({"for_each_tile", "8 x 4", "8 x 8"},
               [&] { for_each_tile(rt, "unlike", nothing(), read(grid), write(matrix)); });
  expect_error({"'backwards'", "upwards"}, [&] { for_range(rt, "backwards", {5, 2}, nothing()); });
  expect_usable(rt);
}

TEST(Misuse, SizesThatCannotFit) {
  Runtime rt(on_cpus(2));
  constexpr std::size_t huge = std::size_t{1} << 43U;
  expect_error({"vector", "TiB"}, [&] { rt.vector<double>(huge); });
  expect_error({"vector"}, [&] { rt.vector<double>(SIZE_MAX); });
  expect_error({"matrix", "TiB"}, [&] { rt.matrix<double>(1 << 21, 1 << 21); });
  expect_error({"matrix", "larger"}, [&] { rt.matrix<double>(PTRDIFF_MAX, PTRDIFF_MAX); });
  expect_error({"grid", "larger"}, [&] { rt.grid<int>({.size = {1 << 30, 1 << 30, 1 << 30}}); });
  for (const std::size_t count : {huge, SIZE_MAX}) {
    expect_error({"'greedy'", "scratch"},
                 [&] { rt.submit("greedy", nothing(), scratch<double>(count)); });
  }
  expect_error({"name", "limit"}, [&] { rt.submit(std::string(100'000, 'x'), nothing()); });
  expect_usable(rt);
}

}  // namespace
}  // namespace tessera::testing
