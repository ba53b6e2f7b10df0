// Each of the last five statements has to give its own message. CMakeLists.txt lists them.
#include <tessera/tessera.hpp>

void misuse(tessera::Runtime& rt, int& number, const int& constant) {
  const auto value = rt.value<int>();
  const auto attached = rt.attach(constant);
  tessera::read(rt.attach(number));
  tessera::read(number);
  tessera::write(attached);
  rt.submit("writes what it reads", [](int& /*value*/) {}, tessera::read(value));
  rt.submit("writes a copy", [](int /*value*/) {}, tessera::write(value));
}
