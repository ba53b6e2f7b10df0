#include <cstdio>
#include <numeric>
#include <tessera/live.hpp>
#include <tessera/tessera.hpp>
namespace ts = tessera;

int main(int argc, char** /*argv*/) try {
  ts::Runtime rt;
  const ts::Live live(rt, {.open = argc > 1});
  auto x = rt.vector<int>(100);
  auto sum = rt.value<int>();
  rt.submit("fill", [](std::span<int> x) { std::iota(x.begin(), x.end(), 1); }, ts::write(x));
  rt.submit(
      "add", [](std::span<const int> x, int& sum) { sum = std::reduce(x.begin(), x.end()); },
      ts::read(x), ts::write(sum));
  std::printf("%d\n", rt.get(sum));
} catch (const ts::Error& error) {
  std::puts(error.what());
}
