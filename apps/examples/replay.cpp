// Recording the steps of a loop once, and replaying them.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <utility>
namespace ts = tessera;

void advance(const long& from, long& to, std::size_t repeat) {
  to = 2 * from + static_cast<long>(repeat);
}

int main() {
  ts::Runtime rt;
  auto now = rt.value(1L);
  auto next = rt.value(0L);

  // Two steps, so that each handle ends up naming the data that it began with.
  const ts::Graph two_steps = rt.record([&] {
    for (int step = 0; step < 2; ++step) {
      rt.submit("advance", advance, ts::read(now), ts::overwrite(next), ts::iteration);
      std::swap(now, next);
    }
  });
  std::printf("%zu tasks recorded, and now = %ld\n", two_steps.size(), rt.get(now));

  rt.replay(two_steps, 3);
  std::printf("after 3 repeats, now = %ld\n", rt.get(now));
}
