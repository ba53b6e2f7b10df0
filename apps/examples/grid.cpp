// A stencil: heat spreads from one cell, across tiles and round a periodic edge.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <utility>
namespace ts = tessera;

void diffuse(ts::GridView<const double> in, ts::GridView<double> out) {
  for (ts::Index y = 0; y < out.height(); ++y)
    for (ts::Index x = 0; x < out.width(); ++x)
      out(x, y) = (in(x - 1, y) + in(x + 1, y) + in(x, y - 1) + in(x, y + 1)) / 4;
}

int main() {
  ts::Runtime rt;
  const ts::GridShape shape{.size = {8, 4},
                            .tile = {3, 2},
                            .halo = 1,
                            .boundary = {ts::Boundary::periodic, ts::Boundary::fixed}};
  auto now = rt.grid<double>(shape);
  auto next = rt.grid<double>(shape);
  rt.submit("heat", [](ts::GridView<double> all) { all(0, 1) = 16; }, ts::write(now));

  for (int step = 0; step < 2; ++step) {
    for (ts::Index y = 0; y < now.tiles().y; ++y)
      for (ts::Index x = 0; x < now.tiles().x; ++x)
        rt.submit("diffuse", diffuse, ts::read(now.tile(x, y).with_halo()),
                  ts::overwrite(next.tile(x, y)));
    std::swap(now, next);  // Swaps two handles, and waits for nothing.
  }

  const auto held = rt.acquire(ts::read(now));
  for (ts::Index y = 0; y < held->height(); ++y) {
    for (ts::Index x = 0; x < held->width(); ++x) std::printf("%2g", held(x, y));
    std::printf("\n");
  }
}
