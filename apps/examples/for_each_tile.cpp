// A task for each tile, in one line.
#include <cstdio>
#include <functional>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void number(ts::GridView<int> tile) {
  for (ts::Index x = 0; x < tile.width(); ++x) tile(x) = static_cast<int>(tile.origin().x + x);
}

void count_rises(ts::GridView<const int> tile, int& rises) {
  for (ts::Index x = 0; x < tile.width(); ++x) rises += tile(x + 1) > tile(x) ? 1 : 0;
}

int main() {
  ts::Runtime rt;
  auto line = rt.grid<int>({.size = {1000}, .tile = {64}});
  auto rises = rt.value<int>();
  ts::for_each_tile(rt, "number", number, ts::overwrite(line));
  ts::for_each_tile(rt, "count rises", count_rises, ts::read(line.with_halo()),
                    ts::reduce(rises, 0, std::plus{}));
  std::printf("%d rises\n", rt.get(rises));
}
