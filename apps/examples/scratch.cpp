// Working memory for a task, with no allocation of its own.
#include <algorithm>
#include <cstdio>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

void find_median(std::span<const int> x, std::span<int> work, int& median) {
  std::ranges::copy(x, work.begin());
  std::ranges::sort(work);
  median = work[work.size() / 2];
}

int main() {
  const std::vector<int> numbers{9, 1, 7, 3, 4};
  ts::Runtime rt;
  auto x = rt.attach(std::span{numbers});
  auto median = rt.value<int>();
  rt.submit("median", find_median, ts::read(x), ts::scratch<int>(x.size()), ts::overwrite(median));
  std::printf("median = %d\n", rt.get(median));
}
