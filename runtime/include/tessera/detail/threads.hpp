// For work outside a runtime, such as reading a trace.
#pragma once

#include <sched.h>

#include <algorithm>
#include <thread>

namespace tessera::detail {

/// How many threads are worth starting, from 1 to `most`. Unlike `hardware_concurrency`, it heeds
/// `taskset` and the cores that a batch system grants.
inline int useful_threads(int most) {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof cores, &cores) == 0
                        ? CPU_COUNT(&cores)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(count, 1, most);
}

}  // namespace tessera::detail
