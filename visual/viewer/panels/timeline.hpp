// The timeline: a ruler, and a lane for each stream and link of each run.
#pragma once

#include <array>
#include <map>

#include "model/scene.hpp"
#include "window/widgets.hpp"

namespace tessera::viewer {

/// Where times and lanes lie in the window, for one frame.
struct TimelineLayout {
  Range view;
  Rect names;                      ///< To the left of the lanes.
  Rect lanes;                      ///< The visible part.
  float pitch;                     ///< From one lane to the next.
  std::array<float, 2> first_top;  ///< By run.

  /// Times far outside the view give a place just outside the lanes.
  [[nodiscard]] float x_of(double time) const;
  [[nodiscard]] double time_at(float x) const;
  [[nodiscard]] Rect row(int run, int lane) const;
  /// In whole pixels, and at least one wide.
  [[nodiscard]] Rect bar(const Scene& scene, int run, int lane, const Span& span) const;
  /// The first lane of a run that is in sight, and the one after the last.
  [[nodiscard]] std::pair<int, int> visible(const Scene& scene, int run) const;
};

/// Draws the tasks and transfers of one run.
class LanePainter {
 public:
  void draw(Scene& scene, const TimelineLayout& layout, int run);

 private:
  /// Where the tasks that pass a filter are. A crowd is drawn from one of its tasks, which would
  /// hide a rare match, so these are found by a pass over the view and drawn on top.
  struct Matches {
    std::string filter;
    std::map<int, std::vector<Span>> by_lane;  ///< At most one in a column.
  };

  void draw_matches(Scene& scene, const TimelineLayout& layout, int run, Time column);

  std::vector<Block> blocks_;
  Latest<Matches> matches_;
};

/// The selection with arrows for its dependencies, the critical path and the measured span.
void draw_overlays(Scene& scene, const TimelineLayout& layout, std::span<const Node> predecessors,
                   std::span<const Node> successors);

class Timeline {
 public:
  /// The height at which every lane has plenty of room.
  static float wanted_height(const Scene& scene);
  /// Fills the present panel. The two lists are of the selected task.
  void draw(Scene& scene, std::span<const Node> predecessors, std::span<const Node> successors);

 private:
  TimelineLayout lay_out(Scene& scene, Rect place);
  void follow_pointer(Scene& scene, const TimelineLayout& layout);

  std::array<LanePainter, 2> painters_;
  float scroll_ = 0;
  bool dragged_ = false;
  std::optional<double> measuring_from_;
};

}  // namespace tessera::viewer
