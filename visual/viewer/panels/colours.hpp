// The colour of a task, and the legend that explains it.
#pragma once

#include <plot/palette.hpp>

#include "model/scene.hpp"

namespace tessera::viewer {

/// Colours the tasks of one run, for one frame.
class TaskColours {
 public:
  TaskColours(Run& run, Colouring colouring);
  plot::Colour operator()(Node task) const;

 private:
  const Run& run_;
  Colouring colouring_;
  const Run::Steps* steps_;
  const Cells* cells_;
};

/// One line. Clicking a kernel there hides or shows its tasks.
void draw_legend(Scene& scene);

}  // namespace tessera::viewer
