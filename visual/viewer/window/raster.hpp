// Draws ImGui's triangles into memory, for PNG files and for displays without a GPU.
//
// SDL can do that too, but it moves every vertex to a whole pixel, which makes slanted lines
// jagged.
#pragma once

#include <memory>
#include <vector>

#include "window/imgui_versions.hpp"

struct SDL_Texture;

namespace tessera::viewer {

/// Pixels as `IM_COL32` packs them, in rows from the top. Its address is its `ImTextureID`.
struct Bitmap {
  int width = 0;
  int height = 0;
  std::vector<ImU32> pixels{};
  /// The window makes this when it first draws the bitmap. Reset it after changing the pixels.
  std::shared_ptr<SDL_Texture> on_gpu{};
};

/// Mixes red and blue in one multiplication and green in another. `alpha` is at most 255.
inline ImU32 blend(ImU32 under, ImU32 over, ImU32 alpha) {
  alpha += alpha >> 7U;
  const auto mix = [&](ImU32 mask) {
    return ((over & mask) * alpha + (under & mask) * (256 - alpha)) >> 8U & mask;
  };
  return IM_COL32_A_MASK | mix(0xff00ffU) | mix(0xff00U);
}

/// Draws over what `target` holds.
void rasterise(const ImDrawData& frame, Bitmap& target);

}  // namespace tessera::viewer
