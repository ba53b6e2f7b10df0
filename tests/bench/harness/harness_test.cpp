// A benchmark is only as good as its graphs, its edges and its check.
#include "bench/harness/harness.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace bench {
namespace {

std::vector<std::uint64_t> result_of(const Shape& shape) {
  std::vector<std::uint64_t> values(shape.cell_count);
  run_in_order(shape, values);
  return values;
}

/// The shape in an order that obeys its edges and little else: the latest task is run as early as
/// its predecessors allow.
Shape reordered(const Shape& shape) {
  const Edges edges(shape);
  Shape result{shape.cell_count};
  std::vector<bool> done(shape.steps.size());
  std::vector<std::uint32_t> stack(shape.steps.size());
  std::iota(stack.begin(), stack.end(), 0);
  while (!stack.empty()) {
    const std::uint32_t task = stack.back();
    for (const std::uint32_t before : edges.predecessors(task)) {
      if (!done[before]) stack.push_back(before);
    }
    if (stack.back() != task) continue;
    if (!done[task]) result.steps.push_back(shape.steps[task]);
    done[task] = true;
    stack.pop_back();
  }
  return result;
}

TEST(BenchShapes, EdgesAreEnoughAndAWrongOrderShows) {
  for (const char* name :
       {"chains", "stencil", "cholesky", "random", "fan-in", "readers", "uneven"}) {
    Shape shape = make_shape(name, 5000);
    const auto expected = result_of(shape);
    EXPECT_EQ(result_of(reordered(shape)), expected) << name;

    const std::size_t last = shape.steps.size() - 1;
    std::swap(shape.steps[last], shape.steps[Edges(shape).predecessors(last).back()]);
    EXPECT_NE(result_of(shape), expected) << name;
  }
}

TEST(BenchShapes, PeersGetNoNeedlessEdgeInAStencil) {
  EXPECT_EQ(Edges(make_shape("stencil", 640)).predecessors(639).size(), 3);
}

TEST(BenchShapes, CriticalPaths) {
  EXPECT_EQ(Edges(make_shape("chains", 640)).depth(), 10);
  EXPECT_EQ(Edges(make_shape("stencil", 640)).depth(), 10);
  // Ten tiles a side make 220 tasks, and three on the path for each column but the last.
  EXPECT_EQ(Edges(make_shape("cholesky", 220)).depth(), 28);
}

TEST(BenchHarness, RefusesAContenderThatSkipsItsTasks) {
  struct Lazy : Runner {
    void run() override {}
  };
  const Contender lazy{.make_runner = [](const Shape&) { return std::make_unique<Lazy>(); }};
  EXPECT_THROW(measure({.measure = "cost", .tasks = 64}, lazy), std::runtime_error);
}

struct AtOnce {
  static void run(const auto& function) { function(); }
  static void wait() {}
};
template <std::size_t capacity>
using Children = ThroughLocals<AtOnce, capacity>;

TEST(BenchRecursion, KnownAnswers) {
  EXPECT_EQ(solve<Children>({Recursion::Problem::fibonacci, 20}), 6765);
  EXPECT_EQ(solve<Children>({Recursion::Problem::fibonacci_half_inline, 20}), 6765);
  EXPECT_EQ(solve<Children>({Recursion::Problem::queens, 8}), 92);
}

}  // namespace
}  // namespace bench
