// What the files of the .npy reader and writer share.
#pragma once

#include <io/npy.hpp>
#include <string>
#include <string_view>

namespace tessera::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Reads the Python dictionary that is a header. Its faults go to `file.fail`.
NpyHeader parse_npy_header(std::string_view text, const NpyFile& file);

/// "element [2, 5]", for a position in C or Fortran order.
std::string name_element(Index position, const Shape& shape, bool fortran_order);

}  // namespace tessera::io
