// Traces and simulated graphs number the tiles of a store with x fastest.
#pragma once

#include <cstdint>
#include <tessera/geometry.hpp>

namespace tessera::detail {

/// Of data with this size and tile size. An axis on which either is 0 has one tile.
inline TilePosition tile_position(Index3 size, Index3 tile, std::uint64_t number) {
  TilePosition position;
  for (int axis = 0; axis < 3; ++axis) {
    const Index count = size[axis] > 0 && tile[axis] > 0 ? (size[axis] - 1) / tile[axis] + 1 : 1;
    position.count[axis] = count;
    position.index[axis] = static_cast<Index>(number % static_cast<std::uint64_t>(count));
    number /= static_cast<std::uint64_t>(count);
  }
  return position;
}

}  // namespace tessera::detail
