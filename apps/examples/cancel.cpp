// Stopping an endless computation, and using the runtime again.
#include <cstdio>
#include <tessera/tessera.hpp>
namespace ts = tessera;

int main() {
  ts::Runtime rt;
  auto steps = rt.value<int>();
  const auto step = [&rt](int& count) {
    if (++count == 1000) rt.cancel();  // Any thread may call it.
  };
  try {
    for (;;) rt.submit("step", step, ts::write(steps));
  } catch (const ts::Cancelled& error) {
    std::printf("submit: %s\n", error.what());
  }
  try {
    rt.wait();  // Ends the cancellation.
  } catch (const ts::Cancelled& error) {
    std::printf("wait: %s\n", error.what());
  }
  rt.reset(steps);
  std::printf("%d steps ran\n", rt.get(steps));
}
