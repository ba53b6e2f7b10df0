// A picture with tiles over it. It knows nothing of tasks: whoever uses it chooses the colours.
#pragma once

#include <span>
#include <tessera/trace.hpp>

#include "window/raster.hpp"
#include "window/widgets.hpp"

namespace tessera::viewer {

using Area = Trace::Area;

/// Maps a plane of some size onto the largest rectangle of its shape that fits in a place.
class TileCanvas {
 public:
  TileCanvas(double width, double height, Rect place);

  [[nodiscard]] Rect bounds() const { return bounds_; }
  /// In whole pixels, and at least one of them.
  [[nodiscard]] Rect rect_of(const Area& area) const;
  /// The point of the plane, x and y, under a pixel of the window.
  [[nodiscard]] std::pair<double, double> point_at(ImVec2 pixel) const {
    return {(pixel.x + 0.5 - bounds_.left) / scale_, (pixel.y + 0.5 - bounds_.top) / scale_};
  }

  /// A bitmap of the canvas's size: the picture, if there is one, and over it each area in its
  /// colour, unless that is clear. Any thread, so that a million tiles do not hold up a frame.
  [[nodiscard]] Bitmap paint(const Trace::Picture* picture, std::span<const Area> areas,
                             std::span<const ImU32> colours, ImU32 ground) const;
  /// The bitmap must live until the frame has ended.
  void show(Bitmap& painted) const;
  /// A frame around an area that shows on any ground.
  void mark(const Area& area, plot::Colour colour) const;

 private:
  double scale_;
  Rect bounds_;
};

}  // namespace tessera::viewer
