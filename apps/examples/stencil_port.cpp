// The temperature of a chip with a hot core. Compiled by nvcc, it can also run on a GPU.
#include <cstdio>
#include <tessera/stencil.hpp>
#include <vector>
namespace ts = tessera;

struct Step {
  TESSERA_HOST_DEVICE double operator()(ts::Around<double> t, ts::Around<double> power) const {
    return t() + 0.2 * (t(-1, 0) + t(1, 0) + t(0, -1) + t(0, 1) - 4 * t()) + power();
  }
};

int main() {
  const long n = 200;
  const long steps = 100;
  std::vector<double> t(n * n, 20.0);
  std::vector<double> power(n * n, 0.0);
  for (long y = n / 4; y < n / 2; ++y)
    for (long x = n / 4; x < n / 2; ++x) power[y * n + x] = 0.5;

  ts::Runtime rt;
  ts::Stencil chip(rt, {.size = {n, n}, .radius = 1}, Step{}, ts::field(t),
                   ts::coefficients(power));
  chip.run(steps);

  std::printf("the core's corner is at %.17g degrees\n", t[n / 4 * n + n / 4]);
}
