// The lists of keys on the screen.
#pragma once

#include "window/widgets.hpp"

namespace tessera::viewer {

/// The main ones, as many as fit on a line.
void draw_key_hints(Rect line);
/// All of them, in a window over the others.
void draw_all_keys();

}  // namespace tessera::viewer
