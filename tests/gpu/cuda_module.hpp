// A driver that is a module, by itself and without a runtime.
#pragma once

#include <tessera/driver.hpp>
#include <tessera/system.hpp>
#include <thread>

namespace tessera::testing {

inline Discovery discover_in(const char* module) {
  Discovery found;
  reinterpret_cast<decltype(&tessera_discover)>(module_symbol(module, "tessera_discover"))(&found);
  return found;
}

inline Discovery discover_cuda() { return discover_in("cuda"); }

/// Waits for the work queued on a stream so far.
inline void finish(Device& device, int stream) {
  const Device::Event event = device.record(stream, false);
  while (!device.reached(event)) std::this_thread::yield();
  device.recycle(event);
}

}  // namespace tessera::testing
