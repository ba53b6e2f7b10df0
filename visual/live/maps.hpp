// The picture and the maps of the tiles.
#pragma once

#include "live/tally.hpp"
#include "window/raster.hpp"
#include "window/widgets.hpp"

namespace tessera::live {

enum class Shading { plain, worker, kernel, heat };
inline constexpr const char* shading_names[] = {"Plain", "Worker", "Kernel", "Heat"};

/// "gemm (3, 2)", safe to show.
std::string label_of(const Tally& tally, int kernel, const std::optional<TilePosition>& tile);

class Map {
 public:
  /// Fills the rest of the present panel with the map and its legend, and frames the tiles that
  /// workers have in hand.
  void draw(const Tally& tally, Shading shading, bool with_picture);

 private:
  viewer::Bitmap bitmap_;
  std::string painted_;  // What the bitmap shows.
  double hottest_ = 0;
};

}  // namespace tessera::live
