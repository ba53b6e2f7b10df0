#include "../unit/stencil/plain_loop.hpp"
#include "on_gpu.hpp"

namespace tessera::testing {
namespace {

using StencilOnGpu = OnGpu;

// With no CPU worker, nothing can fall back to the cores.
const Options gpu_alone{.cpus = 0, .devices = "cuda"};

TEST_F(StencilOnGpu, RandomShapesGiveThePlainLoopsBits) {
  Runtime rt(gpu_alone);
  expect_plain_results(rt, 0, 100);
}

TEST_F(StencilOnGpu, StopsAtThePlainLoopsStep) {
  Runtime rt(gpu_alone);
  expect_plain_convergences(rt);
}

TEST_F(StencilOnGpu, ShortRunsOnCoresAlternateWithLongOnesOnTheGpu) {
  Runtime rt({.cpus = 2, .devices = "cuda"});
  std::mt19937 random(3);
  const AxisBorders ruled{Border::own, Border::kept};
  expect_plain_result(
      rt, {.size = {601, 233}, .radius = {1, 1}, .borders = {Border::periodic, ruled}}, 20, random);
}

std::vector<int> shifted(Runtime& rt, std::vector<int> ring) {
  const auto shift = [] TESSERA_HOST_DEVICE(Around<int> cell) { return cell(-1); };
  Stencil(rt, {.size = {std::ssize(ring)}, .borders = Border::periodic}, shift, field(ring)).run(1);
  return ring;
}

TEST_F(StencilOnGpu, TakesAMarkedLambda) {
  Runtime rt(gpu_alone);
  EXPECT_EQ(shifted(rt, {1, 2, 3}), (std::vector{3, 1, 2}));
}

}  // namespace
}  // namespace tessera::testing
