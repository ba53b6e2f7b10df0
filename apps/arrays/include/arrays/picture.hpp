// The picture of an array of numbers.
#pragma once

#include <functional>
#include <kit/app.hpp>

namespace tessera::arrays {

using ValueAt = std::function<double(Index x, Index y)>;

enum class Scale {
  range,  ///< Dark for the least value of the picture, and light for the greatest.
  signs,  ///< Blue below zero and orange above.
};

/// Colours the cells from (0, 0) up to (width, height). A pixel shows the cell at its centre, and
/// stays blank if that is not finite.
visual::Image picture(const kit::Window& window, Index width, Index height, const ValueAt& value,
                      Scale scale = Scale::range);

}  // namespace tessera::arrays
