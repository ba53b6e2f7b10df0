// Timing and arithmetic that the contenders and the driver share.
#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>
#include <vector>

namespace bench {

template <class Function>
double time_ns(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> samples);

/// The option's value, a whole number from 1 to `most`. Throws `std::invalid_argument` otherwise.
std::size_t parse_count(std::string_view option, std::string_view text, std::size_t most);

inline constexpr std::size_t most_cpus = 4096;

/// How many CPUs this process may run on.
int usable_cpus();

}  // namespace bench
