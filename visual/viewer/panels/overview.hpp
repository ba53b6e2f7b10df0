// The panels about a run as a whole. Each fills the rest of the present panel.
#pragma once

#include "model/scene.hpp"

namespace tessera::viewer {

/// The advice, the bounds, where the time went, and what the critical path is made of.
void draw_summary(Scene& scene);
/// Ready tasks, use and memory over the whole run. A click moves the timeline there.
void draw_curves(Scene& scene);

}  // namespace tessera::viewer
