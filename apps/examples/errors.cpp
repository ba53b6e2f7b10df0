// A task's exception cancels what depends on it, and arrives at wait.
#include <cstdio>
#include <stdexcept>
#include <tessera/tessera.hpp>
namespace ts = tessera;

void divide(int& x, int by) {
  if (by == 0) throw std::domain_error("division by zero");
  x /= by;
}

int main() {
  ts::Runtime rt;
  auto a = rt.value(100);
  auto b = rt.value(100);
  rt.submit("divide", divide, ts::write(a), 0);  // Fails.
  rt.submit("divide", divide, ts::write(a), 5);  // Is cancelled.
  rt.submit("divide", divide, ts::write(b), 5);  // Runs.
  try {
    rt.wait();
  } catch (const std::domain_error& error) {
    std::printf("wait: %s\n", error.what());
  }

  try {
    std::printf("a = %d\n", rt.get(a));
  } catch (const std::domain_error& error) {
    std::printf("get: %s\n", error.what());
  }
  rt.reset(a);
  std::printf("a = %d, b = %d\n", rt.get(a), rt.get(b));
}
