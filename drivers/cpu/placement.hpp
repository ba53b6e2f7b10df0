// How many CPU workers there are, and where each runs. It asks the system nothing.
#pragma once

#include <optional>
#include <vector>

#include "limits.hpp"
#include "topology.hpp"

namespace tessera::drivers {

/// One worker's place.
struct Seat {
  HardwareThread where{};         ///< As far as it is certain.
  std::vector<int> processors{};  ///< What the worker is confined to. Empty if it is left free.
};

/// `count` seats, or as many as suit the limits. Near seats are adjacent.
std::vector<Seat> plan_seats(const Topology& topology, const Limits& limits,
                             std::optional<int> count);

}  // namespace tessera::drivers
