// The temperature of a chip with a hot core, as a plain loop. stencil_port.cpp is its port.
#include <cstdio>
#include <vector>

int main() {
  const long n = 200;
  const long steps = 100;
  std::vector<double> t(n * n, 20.0);
  std::vector<double> power(n * n, 0.0);
  for (long y = n / 4; y < n / 2; ++y)
    for (long x = n / 4; x < n / 2; ++x) power[y * n + x] = 0.5;

  std::vector<double> next = t;
  for (long step = 0; step < steps; ++step) {
    for (long y = 1; y < n - 1; ++y)
      for (long x = 1; x < n - 1; ++x) {
        const long i = y * n + x;
        next[i] = t[i] + 0.2 * (t[i - 1] + t[i + 1] + t[i - n] + t[i + n] - 4 * t[i]) + power[i];
      }
    t.swap(next);
  }

  std::printf("the core's corner is at %.17g degrees\n", t[n / 4 * n + n / 4]);
}
