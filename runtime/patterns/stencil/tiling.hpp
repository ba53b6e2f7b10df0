// How space and time are cut. No cell is computed twice, and all work is in place.
//
// A *pass* is several sweeps. Each axis is cut into *slabs*, which shrink by the radius in every
// sweep and so need nothing from each other, and *seams*, which grow into the gaps afterwards:
//
//   sweep 2   a a a s s s s s s b b b
//   sweep 1   a a a a s s s s b b b b        a, b: slabs   s: their seam
//   sweep 0   a a a a a s s b b b b b
//
// A task is a slab or a seam of each axis. It walks through its cells in *windows* that fit in a
// cache, and does every sweep in one window before the next. A window moves back by the radius in
// each sweep, so it needs only itself and earlier windows (Wonnacott's time skewing).
//
//   T1. Along each axis, what a cell needs lies in the same part or in an earlier one. So any
//       lexicographic order of the axes' parts is right.
//   T2. A sweep overwrites a level only after all that read it, because those are among the cells
//   that
//       it needs.
//   T3. A slab is two tiles of the grids, and a seam stays within the tiles on either side of it.
//   So
//       the runtime finds no conflict among slabs, or among seams.
#pragma once

#include "problem.hpp"

namespace tessera::detail::stencil {

/// An interval whose ends move in each sweep.
struct Moving {
  Interval start;
  Index first_speed = 0;
  Index end_speed = 0;

  [[nodiscard]] Interval at(Index sweep) const {
    return {start.first + first_speed * sweep, start.end + end_speed * sweep};
  }
};

/// A slab or a seam. The seam of a periodic axis runs past its end, and goes on from 0.
struct Stretch {
  Moving cells;
  bool seam = false;
};

struct AxisTiling {
  Index skew = 0;     ///< The radius; along x, in whole vectors, so that rows stay aligned.
  Index padding = 0;  ///< Where the interior starts in a grid.
  Index extent = 1;   ///< Of a grid.
  Index tile = 1;     ///< Of a grid.
  Index window = 1;
  std::vector<Stretch> stretches{};  ///< Slabs first.
};

struct Tiling {
  std::array<AxisTiling, 3> axes;
  Index sweeps = 1;  ///< In a full pass.
  /// The windows along x are for the first cache. A task goes through so many of them side by side
  /// that they fill the second.
  Index windows_abreast = 1;
  /// Slabs are so thin that seams would not pay. A task does one sweep of a tile and reads a halo.
  bool plain = false;
  bool beyond_cache = false;
};

Tiling tile_for_cores(const Problem& problem, Index workers);
/// One task does whole sweeps, on grids of one tile.
Tiling tile_for_device(const Problem& problem);

/// The windows that cover a stretch during a pass, in order.
std::vector<Moving> windows_of(const AxisTiling& axis, const Moving& cells, Index sweeps);

}  // namespace tessera::detail::stencil
