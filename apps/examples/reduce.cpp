// A parallel sum whose every bit is the same on any number of workers.
#include <cstdio>
#include <functional>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void add_terms(double& sum, int first, int count) {
  for (int i = first; i < first + count; ++i) sum += 1.0 / i;
}

int main() {
  ts::Runtime rt;
  auto sum = rt.value<double>();
  for (int first = 1; first <= 1'000'000; first += 10'000)
    rt.submit("add terms", add_terms, ts::reduce(sum, 0.0, std::plus{}), first, 10'000);
  std::printf("%.17g\n", rt.get(sum));
}
