// The graph around the selected task: two generations before it, and two after.
#pragma once

#include <array>

#include "model/scene.hpp"

namespace tessera::viewer {

class Graph {
 public:
  /// Fills the rest of the present panel.
  void draw(Scene& scene);

  struct Column {
    std::vector<Node> tasks;
    bool has_more = false;
  };
  struct Neighbourhood {
    std::array<Column, 5> columns;  ///< The task is alone in the middle one.
    std::vector<std::pair<Node, Node>> edges;
  };

 private:
  Latest<Neighbourhood> around_;
};

}  // namespace tessera::viewer
