// Tasks on memory that the program already has.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

void scale(std::span<double> x, double factor) {
  for (double& element : x) element *= factor;
}

int main() {
  ts::Runtime rt({.cpus = 2});
  std::vector<double> x{1, 2, 3, 4};
  auto left = rt.attach(std::span{x}.first(2));
  auto right = rt.attach(std::span{x}.last(2));

  // These two share nothing, so they may run at once.
  rt.submit("scale", scale, ts::write(left), 10.0);
  rt.submit("scale", scale, ts::write(right), -1.0, ts::priority(1), ts::on("cpu1"));
  rt.wait();
  std::printf("%g %g %g %g\n", x[0], x[1], x[2], x[3]);

  x[0] = 7;  // After wait, the memory is the program's until the next submit.
  rt.submit("scale", scale, ts::write(left), 2.0);
  rt.wait();
  std::printf("%g %g %g %g\n", x[0], x[1], x[2], x[3]);
}
