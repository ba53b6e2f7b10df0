// A plucked string, and a plate that settles: what the stencil helper adds to a bare loop.
#include <cstdio>
#include <tessera/stencil.hpp>
#include <vector>
namespace ts = tessera;

void pluck(ts::Runtime& rt) {
  std::vector<double> u(9);
  std::vector<double> before(9);
  const auto leapfrog = [](ts::Around<double> u, double before) { return u(-1) + u(1) - before; };
  ts::Stencil string(rt, {.size = {9}, .borders = ts::Border::periodic}, leapfrog,
                     ts::field(u, before));

  std::vector<double> heard(6);
  string.add_source({4}, std::vector{1.0, 0.0, -1.0});
  string.add_receiver({7}, heard);
  string.every(3, [&](ts::Index steps) {
    std::printf("after %td steps:", steps);
    for (const double cell : u) std::printf(" %g", cell);
    std::printf("\n");
  });
  string.run(6);
  std::printf("cell 7 after step 4: %g\n", heard[3]);
}

void settle(ts::Runtime& rt) {
  std::vector<double> u(20 * 10);
  const auto mean = [](ts::Around<double> u) {
    return (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1)) / 4;
  };
  const auto walls = [](double inside, ts::Index3 cell, ts::Index /*step*/) {
    return 2 * (cell.x < 0 ? 100 : 0) - inside;  // The faces themselves are at 100 and 0.
  };
  const ts::StencilShape shape{
      .size = {20, 10}, .borders = {ts::Border::own, ts::Border::mirrored}, .red_black = true};
  ts::Stencil plate(rt, shape, mean, ts::field(u).beyond(walls));
  const ts::Converged result = plate.run_until({.tolerance = 1e-9, .most_steps = 10'000});
  std::printf("%td sweeps; the first cell is %.4f\n", result.steps, u[0]);
}

int main() {
  ts::Runtime rt;
  pluck(rt);
  settle(rt);
}
