// The checking mode catches two wrong access modes.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void report(ts::Runtime& rt) {
  try {
    rt.wait();
  } catch (const ts::AccessError& error) {
    std::printf("%s\n", error.what());
  }
}

int main() {
  ts::Runtime rt({.check_access = true});
  auto x = rt.vector<double>(8);
  x.set_name("x");

  const auto old_routine = [](std::span<const double> v) { const_cast<double&>(v[0]) = 1; };
  rt.submit("old routine", old_routine, ts::read(x));
  report(rt);

  const auto accumulate = [](std::span<double> v) {
    for (double& element : v) element += 1;
  };
  rt.submit("accumulate", accumulate, ts::overwrite(x));
  report(rt);
}
