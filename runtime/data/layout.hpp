// Checks the shape that a program asks for, and fills in what it left to the runtime.
#pragma once

#include <cstddef>
#include <tessera/detail/handle.hpp>

namespace tessera::detail {

/// Sets `tile`, `tiles` and `row_stride`. Rows are padded only in memory that the runtime owns.
void complete(Layout& layout, bool owned);

/// From the first element to the end of the last, in elements.
std::size_t extent(const Layout& layout);

bool is_grid(const Layout& layout);

}  // namespace tessera::detail
