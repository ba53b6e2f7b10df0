#include "census.hpp"

namespace tessera::testing {
namespace {

TEST(PairsOnGpu, AllPairsAreThoseOfThePlainLoop) {
  Runtime rt;
  if (rt.machine().count(cuda) == 0) GTEST_SKIP() << "no GPU";
  expect_all_pairs(rt, cuda);
  expect_plain_result(rt, scatter_dots(2053, 8, 1), 1, AllPairs{});
}

TEST(PairsOnGpu, CellsAreThoseOfThePlainLoop) {
  Runtime rt;
  if (rt.machine().count(cuda) == 0) GTEST_SKIP() << "no GPU";
  expect_cells(rt, cuda);
  expect_plain_result(rt, scatter_dots(37, 8, 1), 131,
                      Cells{.cutoff = 2, .period = {8, 8, 8}, .on = cuda});
}

TEST(PairsOnGpu, ALostBodyIsAnError) {
  Runtime rt;
  if (rt.machine().count(cuda) == 0) GTEST_SKIP() << "no GPU";
  auto dots = scatter_dots(100, 8, 1);
  dots[42].velocity.y = NAN;
  EXPECT_THROW(step_pairs(rt, dots, Census{}, Drift{}, 3, Cells{.cutoff = 1, .on = cuda}),
               LostBody);
}

}  // namespace
}  // namespace tessera::testing
