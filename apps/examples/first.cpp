// Two tasks, and the dependency between them.
#include <cstdio>
#include <numeric>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void fill(std::span<int> x) { std::iota(x.begin(), x.end(), 1); }
void add(std::span<const int> x, int& sum) { sum = std::reduce(x.begin(), x.end()); }

int main() {
  ts::Runtime rt;
  auto x = rt.vector<int>(100);
  auto sum = rt.value<int>();
  rt.submit("fill", fill, ts::write(x));
  rt.submit("add", add, ts::read(x), ts::write(sum));  // Runs after fill, which writes x.
  std::printf("sum = %d\n", rt.get(sum));
}
