// Type from the system's fonts, found with Fontconfig, or else from the font built into ImGui.
#pragma once

#include <set>
#include <string_view>

#include "window/raster.hpp"

namespace tessera::viewer {

/// ImGui draws from one atlas of glyphs. It holds Latin and whatever else has been asked for.
class Fonts {
 public:
  Fonts();

  /// Asks for the characters of some UTF-8, which are there after the next `update`.
  void need(std::string_view text);
  /// Rebuilds the atlas if the scale or the characters have changed. Call it between frames.
  void update(float scale);

 private:
  std::set<ImWchar> characters_;
  std::size_t built_characters_ = 0;
  float built_scale_ = 0;
  Bitmap atlas_;
};

/// For `ImGui::PushFont`. The regular face is the default.
ImFont* bold_font();

}  // namespace tessera::viewer
