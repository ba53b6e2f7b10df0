// A program of your own in the live window: run it with --live.
#include <cstdio>
#include <string_view>
#include <tessera/live.hpp>
#include <tessera/tessera.hpp>
#include <utility>
namespace ts = tessera;

void diffuse(ts::GridView<const float> in, ts::GridView<float> out) {
  for (ts::Index y = 0; y < out.height(); ++y)
    for (ts::Index x = 0; x < out.width(); ++x)
      out(x, y) = (in(x - 1, y) + in(x + 1, y) + in(x, y - 1) + in(x, y + 1) + in(x, y)) / 5;
}

int main(int argc, char** argv) try {
  const bool wanted = argc > 1 && std::string_view(argv[1]) == "--live";
  ts::Runtime rt;
  const ts::GridShape shape{.size = {64, 48}, .tile = {16, 16}};
  auto now = rt.grid<float>(shape, 100);  // Cold, between hot walls.
  auto next = rt.grid<float>(shape, 100);

  ts::Live live(rt, {.title = "Warming up", .open = wanted, .low = 0, .high = 100});
  for (int step = 0; step < 400; ++step) {
    for (ts::Index y = 0; y < now.tiles().y; ++y)
      for (ts::Index x = 0; x < now.tiles().x; ++x)
        rt.submit("diffuse", diffuse, ts::read(now.tile(x, y).with_halo()),
                  ts::overwrite(next.tile(x, y)));
    std::swap(now, next);
    live.step(now);
  }
  live.show(now);

  std::printf("%.0f degrees in the middle\n", rt.acquire(ts::read(now))(32, 24));
} catch (const ts::Error& error) {  // Such as that there is no display.
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
