// Counting tiles. A count is at least 0, and a unit at least 1.
#pragma once

#include <tessera/geometry.hpp>

namespace tessera::detail {

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }

}  // namespace tessera::detail
