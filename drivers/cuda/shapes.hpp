// Arithmetic on strided copies.
#pragma once

#include <cstddef>
#include <span>
#include <tessera/driver.hpp>
#include <vector>

namespace tessera::drivers {

inline std::size_t bytes_of(const Copy& copy) { return copy.row_bytes * copy.rows * copy.planes; }

/// From a side's first byte to just past its last.
inline std::size_t extent_of(const Strided& side, const Copy& copy) {
  return ((copy.planes - 1) * side.plane_pitch) + ((copy.rows - 1) * side.row_pitch) +
         copy.row_bytes;
}

/// The same copy in as few dimensions as it needs. Pitches that it does not use are zero.
Copy simplified(Copy copy);

/// Cuts a copy into pieces of at most `most_bytes`, and appends them.
void split(const Copy& copy, std::size_t most_bytes, std::vector<Copy>& pieces);

/// Copies that fill the rows `region.to` from one element. They set the `part_bytes` bytes at
/// `offset` of each element of `element_bytes`, and their source is null with pitches of zero.
std::vector<Copy> fill_as_copies(const Copy& region, std::size_t element_bytes, std::size_t offset,
                                 std::size_t part_bytes);

/// Does the copy now. Both sides are host memory.
void copy_on_host(const Copy& copy);

}  // namespace tessera::drivers
