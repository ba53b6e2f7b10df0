// Recursion: tasks that submit tasks, and wait for them.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

long fibonacci(ts::Runtime& rt, int n) {
  if (n < 2) return n;
  long first = 0;
  long second = 0;
  rt.submit("fibonacci", [&] { first = fibonacci(rt, n - 1); });
  rt.submit("fibonacci", [&] { second = fibonacci(rt, n - 2); });
  rt.wait();  // For these two only. The children point at this frame, so it may not be left out.
  return first + second;
}

int main() {
  ts::Runtime rt;
  auto result = rt.value<long>();
  rt.submit("root", [&rt](long& out) { out = fibonacci(rt, 20); }, ts::overwrite(result));
  std::printf("fibonacci(20) = %ld\n", rt.get(result));
}
