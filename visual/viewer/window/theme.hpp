// The look of every window: its colours, spacing and scale.
#pragma once

#include <plot/palette.hpp>

#include "window/imgui_versions.hpp"

namespace tessera::viewer {

/// Sets ImGui's style, and what the functions below return.
void set_theme(const plot::Palette& palette, float scale);

const plot::Palette& palette();
/// A length at the present scale, in whole pixels.
float px(float length);
/// The palette's categories, and then darker and lighter rounds of them.
plot::Colour category(std::size_t index, const plot::Palette& of = palette());

inline ImU32 ink(plot::Colour colour, float opacity = 1) {
  return IM_COL32(colour.red, colour.green, colour.blue, static_cast<int>(opacity * 255));
}

}  // namespace tessera::viewer
