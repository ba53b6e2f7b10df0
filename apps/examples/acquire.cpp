// The program changes data in place, between two tasks.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void increment(std::span<int> x) {
  for (int& element : x) ++element;
}

int main() {
  ts::Runtime rt;
  auto x = rt.vector<int>(3);
  rt.submit("increment", increment, ts::write(x));
  {
    auto held = rt.acquire(ts::write(x));             // Waits for the first task.
    rt.submit("increment", increment, ts::write(x));  // Waits for the end of the hold.
    held[1] *= 10;
  }
  const auto held = rt.acquire(ts::read(x));
  std::printf("%d %d %d\n", held[0], held[1], held[2]);
}
