// Cuts a text into rows and fields, the same way for reading and for writing it again.
#pragma once

#include <string_view>
#include <vector>

namespace tessera::io {

/// Views into the text, without the spaces and quotes around them.
using Fields = std::vector<std::string_view>;

/// Takes lines off `rest` until one has something other than a comment or separators. Returns that
/// one, or nothing at the end.
std::string_view take_row(std::string_view& rest);

void split_row(std::string_view row, char separator, Fields& fields);

}  // namespace tessera::io
