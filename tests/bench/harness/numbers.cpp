#include "bench/harness/numbers.hpp"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string>

namespace bench {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

std::size_t parse_count(std::string_view option, std::string_view text, std::size_t most) {
  std::size_t count = 0;
  const char* last = std::from_chars(text.begin(), text.end(), count).ptr;
  if (last != text.end() || count < 1 || count > most) {
    throw std::invalid_argument(std::string(option) + " takes a whole number from 1 to " +
                                std::to_string(most) + ", not '" + std::string(text) + "'");
  }
  return count;
}

int usable_cpus() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace bench
