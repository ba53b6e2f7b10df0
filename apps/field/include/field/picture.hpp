// The picture of an array of numbers.
#pragma once

#include <functional>
#include <kit/app.hpp>

namespace tessera::field {

using ValueAt = std::function<double(Index x, Index y)>;

/// Colours the cells from (0, 0) up to (width, height), dark for the least that it shows and light
/// for the greatest. A pixel shows the cell at its centre.
visual::Image picture(const kit::Window& window, Index width, Index height, const ValueAt& value);

}  // namespace tessera::field
