// The runtime's clock. Where the processor has a steady cycle counter it is read directly, which
// costs a third of a call to the system's clock.
#include <chrono>
#include <tessera/driver.hpp>

#ifdef __x86_64__
#include <cpuid.h>
#include <x86intrin.h>
#endif

namespace tessera {
namespace {

std::int64_t system_now() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

#ifdef __x86_64__

struct Reading {
  std::int64_t nanoseconds;
  std::uint64_t cycles;
};

/// Both clocks at one moment: of a few tries, the one that was disturbed least.
Reading read_both() noexcept {
  Reading best{};
  std::uint64_t narrowest = UINT64_MAX;
  for (int i = 0; i < 5; ++i) {
    const std::uint64_t before = __rdtsc();
    const std::int64_t nanoseconds = system_now();
    const std::uint64_t width = __rdtsc() - before;
    if (width < narrowest) {
      narrowest = width;
      best = {nanoseconds, before + width / 2};
    }
  }
  return best;
}

struct Scale {
  Reading origin;
  double nanoseconds_a_cycle;  ///< 0 if the counter changes its rate with the processor's.
};

Scale measure_scale() noexcept {
  // Long enough for an error of about one part in 30,000. Paid once in a process.
  constexpr std::int64_t nanoseconds_to_measure = 300'000;
  constexpr unsigned power_leaf = 0x80000007;
  constexpr unsigned invariant_counter = 1U << 8U;
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(power_leaf, &unused, &unused, &unused, &features);
  if ((features & invariant_counter) == 0) return {};
  const Reading first = read_both();
  Reading last = first;
  while (last.nanoseconds - first.nanoseconds < nanoseconds_to_measure) last = read_both();
  return {last, static_cast<double>(last.nanoseconds - first.nanoseconds) /
                    static_cast<double>(last.cycles - first.cycles)};
}

#endif

}  // namespace

std::int64_t clock_now() noexcept {
#ifdef __x86_64__
  static const Scale scale = measure_scale();
  if (scale.nanoseconds_a_cycle != 0) {
    const auto cycles = static_cast<std::int64_t>(__rdtsc() - scale.origin.cycles);
    return scale.origin.nanoseconds +
           static_cast<std::int64_t>(static_cast<double>(cycles) * scale.nanoseconds_a_cycle);
  }
#endif
  return system_now();
}

}  // namespace tessera
