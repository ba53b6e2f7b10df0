#include "shapes.hpp"

#include <algorithm>
#include <cstring>

namespace tessera::drivers {
namespace {

std::byte* at(const Strided& side, std::size_t plane, std::size_t row, std::size_t byte = 0) {
  return side.data + (plane * side.plane_pitch) + (row * side.row_pitch) + byte;
}

}  // namespace

Copy simplified(Copy copy) {
  const auto on_both_sides = [&](const auto& holds) { return holds(copy.to) && holds(copy.from); };
  if (on_both_sides([&](const Strided& side) { return side.row_pitch == copy.row_bytes; })) {
    copy.row_bytes *= copy.rows;
    copy.rows = 1;
  }
  if (copy.rows == 1) {
    copy.to.row_pitch = copy.to.plane_pitch;
    copy.from.row_pitch = copy.from.plane_pitch;
    std::swap(copy.rows, copy.planes);
  } else if (on_both_sides([&](const Strided& side) {
               return side.plane_pitch == copy.rows * side.row_pitch;
             })) {
    copy.rows *= copy.planes;
    copy.planes = 1;
  }
  if (copy.planes == 1) copy.to.plane_pitch = copy.from.plane_pitch = 0;
  if (copy.rows == 1) {
    copy.to.row_pitch = copy.from.row_pitch = 0;
  } else if (on_both_sides([&](const Strided& side) { return side.row_pitch == copy.row_bytes; })) {
    return simplified(copy);  // What were planes are now rows that touch.
  }
  return copy;
}

void split(const Copy& copy, std::size_t most_bytes, std::vector<Copy>& pieces) {
  const std::size_t bytes = std::min(copy.row_bytes, most_bytes);
  const std::size_t rows = std::min(copy.rows, most_bytes / bytes);
  const std::size_t planes = std::min(copy.planes, most_bytes / (bytes * rows));
  for (std::size_t plane = 0; plane < copy.planes; plane += planes) {
    for (std::size_t row = 0; row < copy.rows; row += rows) {
      for (std::size_t byte = 0; byte < copy.row_bytes; byte += bytes) {
        Copy& piece = pieces.emplace_back(copy);
        piece.to.data = at(copy.to, plane, row, byte);
        piece.from.data = at(copy.from, plane, row, byte);
        piece.row_bytes = std::min(bytes, copy.row_bytes - byte);
        piece.rows = std::min(rows, copy.rows - row);
        piece.planes = std::min(planes, copy.planes - plane);
      }
    }
  }
}

std::vector<Copy> fill_as_copies(const Copy& region, std::size_t element_bytes, std::size_t offset,
                                 std::size_t part_bytes) {
  // Each element is a row of the copy, and so each row of the region is a plane.
  std::vector<Copy> copies;
  copies.reserve(region.planes);
  for (std::size_t plane = 0; plane < region.planes; ++plane) {
    copies.push_back({.to = {at(region.to, plane, 0, offset), element_bytes, region.to.row_pitch},
                      .from = {},
                      .row_bytes = part_bytes,
                      .rows = region.row_bytes / element_bytes,
                      .planes = region.rows});
  }
  return copies;
}

void copy_on_host(const Copy& copy) {
  for (std::size_t plane = 0; plane < copy.planes; ++plane) {
    for (std::size_t row = 0; row < copy.rows; ++row) {
      std::memcpy(at(copy.to, plane, row), at(copy.from, plane, row), copy.row_bytes);
    }
  }
}

}  // namespace tessera::drivers
