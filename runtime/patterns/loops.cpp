#include <fmt/core.h>

#include <algorithm>
#include <tessera/loops.hpp>

namespace tessera::detail {

void TileLoop::add_block(const Box& box, Index3 tile, bool written) {
  const bool first = tile_ == Index3{};
  if (!first && box.size != box_.size) {
    throw Error(fmt::format(
        "for_each_tile cuts all its matrices and grids alike, but one is {} x {} x {} and "
        "another {} x {} x {}. Loop over the tiles yourself, and submit a task for each",
        box_.size.x, box_.size.y, box_.size.z, box.size.x, box.size.y, box.size.z));
  }
  if (!first && (written_ || !written)) return;
  box_ = box;
  tile_ = tile;
  written_ = written;
}

void TileLoop::run(const std::function<void(const Box&)>& visit) const {
  Box part;
  const auto along = [&](int axis, const auto& inner) {
    for (Index at = 0; at < box_.size[axis]; at += part.size[axis]) {
      part.origin[axis] = at;
      part.size[axis] =
          std::min(tile_[axis] - (box_.origin[axis] + at) % tile_[axis], box_.size[axis] - at);
      inner();
    }
  };
  along(2, [&] { along(1, [&] { along(0, [&] { visit(part); }); }); });
}

Index chunk_size(const IndexRange& range, std::string_view name) {
  // Enough to balance uneven work on a large machine, and few enough to cost some microseconds.
  constexpr Index default_chunks = 256;
  if (range.end < range.begin || range.chunk < 0) {
    throw Error(
        fmt::format("loop '{}' runs from {} to {} in chunks of {}, but it can only run upwards",
                    name, range.begin, range.end, range.chunk));
  }
  return range.chunk != 0 ? range.chunk : (range.end - range.begin) / default_chunks + 1;
}

}  // namespace tessera::detail
