// Everything about the selection, and why it happened when it did.
#pragma once

#include "model/scene.hpp"

namespace tessera::viewer {

struct Explanation {
  /// Lists of tasks stop at this length.
  static constexpr std::size_t most_tasks = 200;

  std::string why{};
  Node cause = Trace::no_task;               ///< The task that `why` blames.
  std::vector<Node> predecessors{};          ///< The last to end comes first.
  std::vector<Node> successors{};            ///< The first to start comes first.
  std::vector<Trace::Transfer> transfers{};  ///< Those that brought a task its data.
};

class Details {
 public:
  /// Null until it has been worked out, or if the selection is not a task or a gap.
  const Explanation* explain(Scene& scene);
  /// Fills the present panel.
  static void draw(Scene& scene, const Explanation* explanation);

 private:
  Latest<Explanation> explanation_;
};

}  // namespace tessera::viewer
