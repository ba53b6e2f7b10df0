#include "layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <tessera/detail/rounding.hpp>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera::detail {
namespace {

// The address space of a process.
constexpr double most_bytes = 0x1p47;

// Default tiles depend on the size alone. If they depended on the number of workers, so would the
// order of sums, and with it the last bits of results.

/// About sixteen tiles a side, within the sizes at which BLAS is efficient.
Index default_matrix_tile(Index3 size) {
  constexpr Index step = 64;
  return std::clamp<Index>(divide_up(std::max(size.x, size.y), 16 * step) * step, 128, 1024);
}

/// Two such tiles fit in a core's second cache, and rows are long, for the prefetcher.
Index3 default_grid_tile(const Layout& layout) {
  const Index cells =
      std::max<Index>(Index{256 << 10} / static_cast<Index>(layout.element_bytes), 1);
  if (layout.dimensions == 1) return {cells, 1, 1};
  const Index width = std::clamp<Index>(layout.size.x, 1, layout.dimensions == 2 ? 512 : 128);
  const Index rows = std::max<Index>(cells / width, 1);
  if (layout.dimensions == 2) return {width, rows, 1};
  const Index height = std::min({rows, layout.size.y, Index{16}});
  return {width, height, std::max<Index>(rows / height, 1)};
}

/// Whole cache lines, and an odd number of them, so that rows do not compete for cache sets.
Index padded_row(const Layout& layout) {
  constexpr Index line = 64;
  const auto element = static_cast<Index>(layout.element_bytes);
  const Index row = layout.size.x;
  if (line % element != 0 || row * element < 8 * line || layout.size.y * layout.size.z == 1) {
    return std::max<Index>(row, 1);
  }
  return (divide_up(row * element, line) | 1) * (line / element);
}

}  // namespace

bool is_grid(const Layout& layout) { return std::string_view(layout.what) == "grid"; }

void complete(Layout& layout, bool owned) {
  double bytes = static_cast<double>(layout.element_bytes);
  if (layout.dimensions == 0 && layout.size.x < 0) {
    throw Error(fmt::format("a {} cannot have {} elements", layout.what, layout.size.x));
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (layout.size[axis] < 0 || layout.tile[axis] < 0 || layout.halo[axis] < 0 ||
        (axis > 0 && layout.size[axis] == 0 && is_grid(layout))) {
      throw Error(fmt::format("a {} cannot have size {}, tile {} and halo {} along axis {}",
                              layout.what, layout.size[axis], layout.tile[axis], layout.halo[axis],
                              "xyz"[axis]));
    }
    bytes *= static_cast<double>(std::max(layout.size[axis], axis == 0 ? layout.row_stride : 1));
  }
  if (bytes > most_bytes) {
    throw Error(
        fmt::format("a {} of {} is larger than any memory", layout.what, format_bytes(bytes)));
  }
  if (layout.dimensions == 0) {
    layout.tile = layout.size;
    layout.row_stride = layout.size.x;
    return;
  }

  const Index side = default_matrix_tile(layout.size);
  const Index3 fallback = is_grid(layout) ? default_grid_tile(layout) : Index3{side, side, 1};
  for (int axis = 0; axis < 3; ++axis) {
    const Index wanted = layout.tile[axis] != 0 ? layout.tile[axis] : fallback[axis];
    layout.tile[axis] = std::clamp<Index>(layout.size[axis], 1, wanted);
    layout.tiles[axis] = divide_up(layout.size[axis], layout.tile[axis]);
  }
  if (layout.row_stride == 0) {
    layout.row_stride = owned ? padded_row(layout) : std::max<Index>(layout.size.x, 1);
  } else if (layout.row_stride < layout.size.x) {
    throw Error(fmt::format("a matrix of {} rows cannot have ld = {}: ld is at least the rows",
                            layout.size.x, layout.row_stride));
  }
}

std::size_t extent(const Layout& layout) {
  if (layout.size.volume() == 0) return 0;
  return static_cast<std::size_t>((layout.size.y * layout.size.z - 1) * layout.row_stride +
                                  layout.size.x);
}

}  // namespace tessera::detail
