// Newton's method for the square root of 2, until a step changes almost nothing.
#include <cmath>
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void improve(double& x, double& change) {
  const double better = (x + 2 / x) / 2;
  change = std::abs(better - x);
  x = better;
}

int main() {
  ts::Runtime rt;
  auto x = rt.value(1.0);
  auto change = rt.value<double>();

  const auto small = [](double value) { return value < 1e-9; };
  const auto step = [&](std::size_t /*number*/) {
    rt.submit("improve", improve, ts::write(x), ts::overwrite(change));
  };
  const auto result = ts::repeat_until(rt, change, small, step, {.most = 100});

  if (!result.converged) return 1;
  std::printf("converged after %zu steps, and ran %zu\n", result.tested, result.steps);
  std::printf("x = %.12f\n", rt.get(x));
}
