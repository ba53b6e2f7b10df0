// A parallel loop over indices, ordered like one task.
#include <cstdio>
#include <functional>
#include <tessera/tessera.hpp>
namespace ts = tessera;

int main() {
  ts::Runtime rt;
  auto x = rt.vector<long>(1000);
  auto sum = rt.value<long>();

  const auto square = [](ts::Index i, std::span<long> v) { v[i] = i * i; };
  const auto add = [](ts::Index i, std::span<const long> v, long& total) { total += v[i]; };
  ts::for_range(rt, "square", 1000, square, ts::overwrite(x));
  ts::for_range(rt, "add", {1, 101}, add, ts::read(x), ts::reduce(sum, 0, std::plus{}));
  std::printf("sum = %ld\n", rt.get(sum));
}
