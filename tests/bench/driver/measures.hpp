// The tables that the driver can print.
#pragma once

#include <string>
#include <vector>

#include "bench/driver/session.hpp"

namespace bench {

struct Measure {
  std::string name;
  std::string description;
  void (*print)(Session& session);
};

const std::vector<Measure>& all_measures();

}  // namespace bench
