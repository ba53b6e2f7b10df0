// Parameters that have to lie in a range.
#pragma once

#include <array>
#include <cstdio>
#include <tessera/scheduler.hpp>

namespace tessera::policies {

inline double number_between(const Setup& setup, const char* name, double usual, double least,
                             double most) {
  const double value = setup.number(name, usual);
  if (value >= least && value <= most) return value;
  std::array<char, 160> message{};
  std::snprintf(message.data(), message.size(),
                "the scheduler's parameter '%s' is %g, but has to be from %g to %g", name, value,
                least, most);
  throw OptionError(message.data());
}

}  // namespace tessera::policies
