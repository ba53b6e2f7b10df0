// Draws a `plot::Plot` in a window.
#pragma once

#include <plot/plot.hpp>

#include "window/widgets.hpp"

namespace tessera::viewer {

/// Draws the title, legend, axes and series in `place`, and the values under the pointer in a
/// tooltip. Returns the part of `place` that the axes span, which is now ImGui's last item.
Rect draw_chart(const plot::Plot& chart, Rect place);

}  // namespace tessera::viewer
