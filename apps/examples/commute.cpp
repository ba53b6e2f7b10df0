// Updates that take turns in any order: each pair of bodies adds to the forces on both.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

void meet(int& first, int& second, int strength) {
  first += strength;
  second -= strength;
}

int main() {
  ts::Runtime rt;
  std::vector<ts::Value<int>> force(4);
  for (auto& one : force) one = rt.value<int>();

  // With write, the pair (2, 3) would wait for every pair before it that has 2 or 3.
  for (int i = 0; i < 4; ++i)
    for (int j = i + 1; j < 4; ++j)
      rt.submit("meet", meet, ts::commute(force[i]), ts::commute(force[j]), j - i);

  for (int i = 0; i < 4; ++i) std::printf("force[%d] = %d\n", i, rt.get(force[i]));
}
