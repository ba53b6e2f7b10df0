// A task's function and its arguments need not be copyable.
#include <cstdio>
#include <memory>
#include <tessera/tessera.hpp>
#include <utility>
namespace ts = tessera;

int main() {
  ts::Runtime rt;
  auto sum = rt.value<int>();

  auto in_closure = [owned = std::make_unique<int>(40)](int& total) { total += *owned; };
  rt.submit("closure", std::move(in_closure), ts::write(sum));

  const auto as_argument = [](int& total, std::unique_ptr<int> owned) { total += *owned; };
  rt.submit("argument", as_argument, ts::write(sum), std::make_unique<int>(2));
  std::printf("sum = %d\n", rt.get(sum));
}
