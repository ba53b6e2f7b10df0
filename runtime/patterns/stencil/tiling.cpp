#include "tiling.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdlib>

namespace tessera::detail::stencil {
namespace {

Index knob(const char* name, Index value) {          // TUNE
  const char* text = std::getenv(name);              // TUNE
  return text != nullptr ? std::atol(text) : value;  // TUNE
}  // TUNE

constexpr Index longest_pass = 256;
// A task of fewer bytes, counted once for each sweep, takes under ten microseconds.
constexpr Index least_task_bytes = Index{1} << 19U;

/// What a core can count on keeping. A small second cache has a fast third one behind it.
Index cache_bytes() {
  static const Index bytes = std::clamp<Index>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 20, 2 << 20);
  return bytes * knob("K_CACHE", 60) / 100;
}

/// The padding and the extents of the grids. An odd number of rows keeps the planes of a window
/// from competing for the same cache sets; the runtime does that for rows.
Tiling lay_out(const Problem& problem, Index lanes) {
  Tiling tiling;
  for (int index = 0; index < problem.dimensions; ++index) {
    AxisTiling& axis = tiling.axes[index];
    const Index unit = index == 0 ? lanes : 1;
    axis.skew = axis.padding = round_up(problem.radius[index], unit);
    axis.extent = round_up(axis.padding + problem.interior[index] + problem.radius[index], unit);
    if (index == 1 && problem.dimensions == 3) axis.extent |= 1;
    axis.tile = axis.slab = axis.extent;
  }
  return tiling;
}

void choose_windows(const Problem& problem, Tiling& tiling) {
  auto& [x, y, z] = tiling.axes;
  const Index lanes = problem.formula.lanes;
  const Index cached = cache_bytes() / problem.cell_bytes;
  const auto row_of = [&](Index bytes) { return round_up(bytes / problem.cell_bytes + 1, lanes); };
  y.window = z.window = 1;
  if (problem.dimensions == 1) {
    x.window = row_of(24 << 10);
    tiling.sweeps = 64;
  } else if (problem.dimensions == 2) {
    x.window = row_of(knob("K_STRIP", 4000));
    y.window = knob("K_Y", 6);
    tiling.sweeps = knob("K_T", std::max<Index>(32 / std::max<Index>(y.skew, 1), 2));
    const Index rows = (tiling.sweeps + 2) * y.skew + 2 * y.window;
    tiling.windows_abreast = std::max<Index>(cached / rows / x.window, 1);
  } else {
    const Index width = std::min(problem.interior.x, row_of(knob("K_X", 8 << 10)));
    x.window = round_up(std::min(width, row_of(knob("K_STRIP", 8 << 10))), lanes);
    tiling.windows_abreast = divide_up(width, x.window);
    z.window = knob("K_Z", 1);
    // The fewest bytes a cell come from memory when a window is as high as it is skewed.
    const auto side = static_cast<Index>(std::sqrt(static_cast<double>(cached / width)));
    const Index radius = std::max<Index>({y.skew, z.skew, 1});
    tiling.sweeps = knob("K_T", std::max<Index>(side / radius, 6));
    y.window = knob("K_Y", std::max(side * 2 / 3, 4 * radius));
  }
}

bool is_periodic(const Problem& problem, int axis) {
  return problem.radius[axis] > 0 && problem.field_faces[axis].borders.low == Border::periodic;
}

/// For a plain tiling.
void cut_into_tiles(const Problem& problem, AxisTiling& axis, int index, Index count) {
  const Index cells = problem.interior[index];
  axis.window = cells;
  if (count > 1) axis.tile = axis.slab = divide_up(cells, count);
  // The grid's tiles start where the interior does.
  if (count > 1) axis.padding = round_up(axis.padding, axis.tile);
  axis.extent += axis.padding - axis.skew;
  if (index == 1 && problem.dimensions == 3) axis.extent |= 1;
  if (count <= 1) axis.tile = axis.slab = axis.extent;
  for (Index first = 0; first < cells; first += axis.slab) {
    axis.stretches.push_back({{{first, std::min(first + axis.slab, cells)}}});
  }
}

/// Cuts an axis into about `count` slabs, or into slabs of `width` if that is given.
void cut(const Problem& problem, Tiling& tiling, int index, Index count, Index width) {
  AxisTiling& axis = tiling.axes[index];
  const Index cells = problem.interior[index];
  const Index unit = index == 0 ? problem.formula.lanes : 1;
  const Index skew = axis.skew;
  const Index least_half = std::max(skew * (tiling.sweeps + 1), unit);  // T3
  const bool periodic = is_periodic(problem, index);
  const Index end = periodic ? cells / unit * unit : cells;

  const auto cuts_for = [&](Index half) {
    std::vector<Index> cuts{0};
    const Index room = periodic ? 2 * least_half : std::max(least_half, half / 2);
    for (Index at = 2 * half - axis.padding; at + room <= end; at += 2 * half) cuts.push_back(at);
    cuts.push_back(end);
    return cuts;
  };
  Index half = axis.extent;
  if (width > 0) {
    half = std::max(round_up(std::min(divide_up(width, 2), half), unit), least_half);
  } else if (count > 1) {
    // One slab too many would take a whole round of the workers.
    half = std::max((cells + axis.padding) / (2 * count) / unit * unit, least_half);
    if (std::ssize(cuts_for(half)) > count + 1) half += unit;
  }
  const std::vector<Index> cuts = cuts_for(half);
  const bool whole = cuts.size() == 2;
  if (!whole) axis.tile = half;
  if (!whole) axis.slab = 2 * half;

  // Windows cannot go round a periodic axis without a seam to close it.
  const Index walked = axis.window * (index == 0 ? tiling.windows_abreast : 1);
  const bool wraps = periodic && (!whole || (end >= 2 * least_half && 4 * cells > 5 * walked));
  if (periodic && !wraps) axis.window = cells;

  for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
    const Index low = i > 0 || wraps ? skew : 0;
    const Index high = i + 2 < cuts.size() || wraps ? skew : 0;
    const Index last = i + 2 < cuts.size() || wraps ? cuts[i + 1] : cells;
    axis.stretches.push_back({{{cuts[i] + low, last - high}, low, -high}});
  }
  for (std::size_t i = 1; i + 1 < cuts.size() && skew > 0; ++i) {
    axis.stretches.push_back({{{cuts[i] - skew, cuts[i] + skew}, -skew, skew}, true});
  }
  if (wraps) axis.stretches.push_back({{{end - skew, cells + skew}, -skew, skew}, true});
}

Index slabs_of(const AxisTiling& axis) {
  return std::ranges::count(axis.stretches, false, &Stretch::seam);
}

}  // namespace

Tiling tile_for_cores(const Problem& problem, Index workers) {
  Tiling tiling = lay_out(problem, problem.formula.lanes);
  choose_windows(problem, tiling);
  const Index bytes = problem.interior.volume() * problem.cell_bytes;
  tiling.beyond_cache = bytes > knob("K_FIT", 2) * workers * cache_bytes();

  // Spare tasks even out the load, but in cache each worker should keep its own cells.
  Index tasks = tiling.beyond_cache && workers > 1 ? knob("K_TASKS", 3) * workers : workers;
  if (tiling.beyond_cache) tasks = std::max(tasks, bytes >> 28U);
  const std::array order{problem.dimensions == 1 ? 0 : 1, problem.dimensions == 1 ? 1 : 2,
                         problem.dimensions == 1 ? 2 : 0};
  if (!tiling.beyond_cache) {
    // Short passes keep the seams narrow, and those are what moves between caches.
    const auto sweeps_for = [&](Index count) {
      const Index slabs = problem.dimensions < 3
                              ? count
                              : static_cast<Index>(std::sqrt(static_cast<double>(count)));
      const Index width = problem.interior[order[0]] / std::max<Index>(slabs, 1);
      const Index skew = std::max<Index>(tiling.axes[order[0]].skew, 1);
      return std::clamp<Index>(width * knob("K_SEAM", 50) / (100 * skew) - 1, 0,
                               std::min<Index>(tiling.sweeps, knob("K_CAP", 20)));
    };
    const Index least = knob("K_LEAST", least_task_bytes);
    while (tasks > 1 && bytes * std::max<Index>(sweeps_for(tasks), 4) < tasks * least) --tasks;
    if (tasks > 1) tiling.sweeps = std::max<Index>(sweeps_for(tasks), 1);
    tiling.plain = tasks > 1 && problem.dimensions > 1 && sweeps_for(tasks) < knob("K_PLAIN", 4) &&
                   !is_periodic(problem, 1) && !is_periodic(problem, 2) &&
                   problem.shape.steps_a_pass == 0 && problem.shape.tile == Index3{};
    if (tiling.plain) tiling.sweeps = 1;
    tiling.pinned = tasks > 1 && knob("K_PIN", tiling.plain) != 0;
  }
  if (problem.shape.steps_a_pass > 0) {
    tiling.sweeps = std::min(problem.shape.steps_a_pass, longest_pass) * problem.sweeps_a_step;
  }

  for (const int axis : order) {
    Index count = tasks;
    if (axis == 1 && problem.dimensions == 3 && !tiling.beyond_cache) {
      count = static_cast<Index>(std::sqrt(static_cast<double>(tasks)));
      while (tasks % count != 0) --count;
      if (knob("K_ZONLY", 0) != 0) count = 1;  // TUNE
    }
    // Short rows are slow, so x is the last resort.
    if (axis == 0 && problem.dimensions > 1) {
      count = std::min(count, problem.interior.x / (4 * tiling.axes[0].window));
    }
    if (tiling.plain) {
      cut_into_tiles(problem, tiling.axes[axis], axis, axis == 0 ? 1 : count);
    } else {
      cut(problem, tiling, axis, count, axis < problem.dimensions ? problem.shape.tile[axis] : 0);
    }
    const Index slabs = slabs_of(tiling.axes[axis]);
    tasks = (tasks + slabs / 2) / slabs;
  }
  if (knob("K_AHEAD", 1) == 0) tiling.beyond_cache = false;  // TUNE
  return tiling;
}

Tiling tile_for_device(const Problem& problem) {
  // A warp reads 128 bytes of floats. Passes only have to be long beside the cost of a task.
  Tiling tiling = lay_out(problem, 32);
  tiling.sweeps = 16;
  for (int axis = 0; axis < 3; ++axis) {
    tiling.axes[axis].window = problem.interior[axis];
    tiling.axes[axis].stretches = {{{{0, problem.interior[axis]}}}};
  }
  return tiling;
}

std::vector<Moving> windows_of(const AxisTiling& axis, const Moving& cells, Index sweeps) {
  const Interval last = cells.at(sweeps - 1);
  // A little too wide is better than a sliver.
  if (2 * (cells.start.size() + last.size()) <= 5 * axis.window) return {cells};
  std::vector<Moving> windows;
  const Index end = last.end + axis.skew * (sweeps - 1);
  for (Index first = cells.start.first; first < end; first += axis.window) {
    windows.push_back({{first, first + axis.window}, -axis.skew, -axis.skew});
  }
  return windows;
}

}  // namespace tessera::detail::stencil
