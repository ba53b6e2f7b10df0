// seq and omp: every cell in every step, until a step changes none.
#include <algorithm>
#include <kit/marks.hpp>
#include <tessera/vectorised.hpp>

#include "formula.hpp"
#include "sandpile.hpp"

namespace tessera::apps::sandpile {
namespace {

/// One step for the cells of a box. Returns whether it changed any. `nothing` is a row of zeros.
bool topple_box(State& state, const Box& box, const Cell* nothing) {
  const Index width = state.width();
  const Index first = std::max<Index>(box.origin.x, 1);
  const Index end = std::min(box.end(0), width - 1);
  Cell changes = 0;
  for (Index y = box.origin.y; y < box.end(1); ++y) {
    const Cell* row = &state.now(0, y);
    const Cell* above = y > 0 ? row - width : nothing;
    const Cell* below = y + 1 < state.height() ? row + width : nothing;
    Cell* next = &state.next(0, y);
    const auto update = [&](Index x, Cell left, Cell right) {
      next[x] = toppled(row[x], left, right, above[x], below[x]);
      changes |= next[x] ^ row[x];
    };
    // The two ends are apart, so that the loop has no test and is vectorised.
    if (box.origin.x == 0) update(0, 0, width > 1 ? row[1] : 0);
    TESSERA_INDEPENDENT_ITERATIONS
    for (Index x = first; x < end; ++x) update(x, row[x - 1], row[x + 1]);
    if (box.end(0) == width && width > 1) update(width - 1, row[width - 2], 0);
  }
  return changes != 0;
}

}  // namespace

void run_seq(State& state, kit::Run& run) {
  const std::vector<Cell> nothing(state.width());
  for (Index& step = state.last_change = run.first_step(); step < state.steps; ++step) {
    classroom::begin_step(run, state, step);
    if (!topple_box(state, {{}, state.now.size}, nothing.data())) break;
    std::swap(state.now, state.next);
  }
}

void run_omp(State& state, kit::Run& run) {
  const std::vector<Cell> nothing(state.width());
  const Index3 size = state.tile_or({state.width(), 16});
  const std::vector<Box> tiles = classroom::boxes_of_tiles(state.now.size, size);
  const Marks marks = kit::marks(run, state.now.grid_size(), size);
  for (Index& step = state.last_change = run.first_step(); step < state.steps; ++step) {
    classroom::begin_step(run, state, step);
    bool changed = false;
#pragma omp parallel for schedule(static) reduction(|| : changed)
    for (const Box& tile : tiles) {
      const Mark mark(marks, "topple", tile);
      if (vectorised([&] { return topple_box(state, tile, nothing.data()); })) changed = true;
    }
    if (!changed) break;
    std::swap(state.now, state.next);
  }
}

}  // namespace tessera::apps::sandpile
