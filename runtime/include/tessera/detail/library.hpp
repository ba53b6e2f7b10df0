// Where Tessera itself is, so that what belongs to it is found after an installation has moved.
#pragma once

#include <string>

namespace tessera::detail {

/// The absolute path of libtessera.
const std::string& library_path();

}  // namespace tessera::detail
