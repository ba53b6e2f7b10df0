// The panels of one or two open runs: where each lies, and what the keys do.
#pragma once

#include "model/scene.hpp"
#include "panels/details.hpp"
#include "panels/graph.hpp"
#include "panels/tables.hpp"
#include "panels/tile_map.hpp"
#include "panels/timeline.hpp"

namespace tessera::viewer {

class Workspace {
 public:
  explicit Workspace(std::vector<std::shared_ptr<Run>> runs) : scene(std::move(runs)) {}

  /// `key` is as in `Events`.
  void press(const std::string& key);
  /// Its line of facts and controls, which ends at `right`.
  void draw_toolbar(float right);
  void draw(Rect place);
  /// For the window's title: the files, the selection and the measured span.
  [[nodiscard]] std::string describe();

  Scene scene;  // First, so that the runs outlive the panels' threads.

 private:
  void draw_search();
  void draw_lower_panel();

  Timeline timeline_;
  TileMap map_;
  Details details_;
  Graph graph_;
  Tables tables_;
  // These two are 0 until the user drags an edge.
  float timeline_height_ = 0;
  float side_width_ = 0;
  bool focus_search_ = false;
  bool go_to_cause_ = false;
};

}  // namespace tessera::viewer
