// The tile map: what the tasks in view did to each tile, linked both ways with the timeline.
#pragma once

#include "model/scene.hpp"
#include "window/tile_canvas.hpp"

namespace tessera::viewer {

class TileMap {
 public:
  /// Fills the present panel.
  void draw(Scene& scene);

  /// What the tasks in view did to one cell.
  struct Tally {
    std::uint32_t tasks = 0;
    Node last = Trace::no_task;  ///< The one that started last.
    Time last_start = INT64_MIN;
    Time time = 0;  ///< A task's own time is divided among its cells.
  };
  struct Shaded {
    const Run* run;
    std::vector<Tally> tallies;
    double low;  ///< The ends of the ramp.
    double high;
    std::vector<int> workers;  ///< Those that ran a cell last, by how many.
    Bitmap bitmap;
  };

 private:
  Latest<Shaded> shaded_;
};

}  // namespace tessera::viewer
