// Ways to deal the tiles of a matrix or a grid out to workers.
#pragma once

#include <tessera/geometry.hpp>

namespace tessera::policies {

inline Index tile_number(const TilePosition& tile) {
  return tile.index.x + tile.count.x * (tile.index.y + tile.count.y * tile.index.z);
}

/// Each worker gets one run of consecutive tiles: few of its neighbours are another's.
inline int block_owner(const TilePosition& tile, int workers) {
  return static_cast<int>(tile_number(tile) * workers / tile.count.volume());
}

/// The workers form a grid, as square as can be, that is laid over the tiles again and again. This
/// is ScaLAPACK's layout: it stays balanced while a factorisation's active part shrinks.
inline int cyclic_owner(const TilePosition& tile, int workers) {
  int rows = 1;
  for (int divisor = 2; divisor * divisor <= workers; ++divisor) {
    if (workers % divisor == 0) rows = divisor;
  }
  const int columns = workers / rows;
  if (tile.count.x < rows || tile.count.y * tile.count.z < columns) {
    return static_cast<int>(tile_number(tile) % workers);
  }
  const Index column = tile.index.y + tile.count.y * tile.index.z;
  return static_cast<int>(tile.index.x % rows + rows * (column % columns));
}

}  // namespace tessera::policies
