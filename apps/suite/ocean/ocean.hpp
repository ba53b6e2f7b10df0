// Red-black relaxation of a grid with a fixed border: the kernel that Culler and Singh take from
// the Ocean program (Parallel Computer Architecture, 1999).
#pragma once

#include <grids/array.hpp>
#include <grids/steps.hpp>

namespace tessera::apps::ocean {

struct State {
  grids::Array<double> grid;
  double tolerance = 0;  ///< 0 for none.
  Index most_sweeps = 0;
  bool must_converge = false;
  StencilShape shape{};

  Index sweeps = 0;
  double residual = 0;  ///< The mean |new - old| of the inner points in the last sweep.
};

void run_seq(State& state, kit::Run& run);
void run_omp(State& state, kit::Run& run);
void run_blocked(State& state, kit::Run& run);

}  // namespace tessera::apps::ocean
