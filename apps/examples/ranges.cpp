// A task whose number of inputs is known only at run time.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

void add_all(ts::Range<const int&> parts, int& total) {
  for (const int part : parts) total += part;
}

int main() {
  ts::Runtime rt;
  std::vector<ts::Value<int>> squares;
  for (int i = 1; i <= 10; ++i) {
    squares.push_back(rt.value(i));
    rt.submit("square", [](int& x) { x *= x; }, ts::write(squares.back()));
  }
  auto total = rt.value<int>();
  rt.submit("add all", add_all, ts::read(squares), ts::write(total));
  std::printf("total = %d\n", rt.get(total));
}
