// Acoustic waves in three dimensions, from a point source, with zero pressure beyond the grid.
#pragma once

#include <grids/array.hpp>
#include <grids/steps.hpp>
#include <memory>

namespace tessera::apps::wave {

struct Snapshots {
  std::string folder{};  ///< Empty for none.
  Index every = 1;
  /// The last step that has its file. Copies share it, so `--check` does not write them again.
  std::shared_ptr<Index> written = std::make_shared<Index>(0);
};

struct State {
  grids::Array<float> factor;  ///< (velocity * dt / spacing)^2
  grids::Array<float> now{};
  grids::Array<float> before{};
  double dt = 0;
  Index steps = 0;
  Index3 source{};
  std::vector<float> wavelet{};  ///< What the source adds after each step, while it lasts.
  std::vector<Index3> receivers{};
  std::vector<float> traces{};  ///< For each receiver, the pressure after each step.
  Snapshots snapshots{};
  StencilShape shape{};
};

State load(const kit::Settings& settings);
State generate(const kit::Settings& settings);

/// Writes `now` as the snapshot after this many steps.
void write_snapshot(const State& state, Index steps);

void run_seq(State& state, kit::Run& run);
void run_omp(State& state, kit::Run& run);
void run_blocked(State& state, kit::Run& run);

}  // namespace tessera::apps::wave
