// A first program with Tessera. Only the time to compile it is measured.
#include <iostream>
#include <numeric>
#include <tessera/tessera.hpp>

namespace ts = tessera;

int main() {
  std::vector<double> x(1000);
  double sum = 0;
  ts::Runtime rt;
  auto hx = rt.attach(std::span{x});
  auto hs = rt.attach(sum);
  rt.submit("fill", [](std::span<double> v) { std::iota(v.begin(), v.end(), 1.0); }, ts::write(hx));
  rt.submit(
      "add", [](std::span<const double> v, double& s) { s = std::reduce(v.begin(), v.end()); },
      ts::read(hx), ts::write(hs));
  rt.wait();
  std::cout << sum << '\n';
}
