// Parameters that have to lie in a range.
#pragma once

#include <fmt/core.h>

#include <tessera/scheduler.hpp>

namespace tessera::policies {

inline double number_between(const Setup& setup, const char* name, double usual, double least,
                             double most) {
  const double value = setup.number(name, usual);
  if (value >= least && value <= most) return value;
  throw OptionError(fmt::format("the scheduler's parameter '{}' is {}, but has to be from {} to {}",
                                name, value, least, most));
}

}  // namespace tessera::policies
