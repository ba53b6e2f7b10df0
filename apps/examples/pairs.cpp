#include <cstdio>
#include <tessera/pairs.hpp>
#include <vector>

namespace ts = tessera;

struct Point {
  double x, y;
};

int main() {
  std::vector<double> x, y;  // A lattice of 10 x 10 points.
  for (int row = 0; row < 10; ++row) {
    for (int col = 0; col < 10; ++col) x.push_back(col), y.push_back(row);
  }
  std::vector<double> neighbours(x.size());
  const auto count = [](const Point& /*a*/, const Point& /*b*/, double& on_a) { on_a += 1; };

  ts::Runtime rt;
  for (const double period : {0, 10}) {
    const ts::Cells cells{.cutoff = 1.5, .period = {period, period}};
    ts::sum_pairs(rt, ts::columns<Point>(x, y), count, neighbours, cells);
    std::printf("period %g: %g at a corner, %g inside\n", period, neighbours[0], neighbours[55]);
  }
}
