// Parboil's histo: a saturating histogram, made again and again.
#pragma once

#include <kit/app.hpp>
#include <vector>

#include "formula.hpp"

namespace tessera::apps::histo {

struct State {
  /// `bins` is padded with empty ones to a multiple of this.
  static constexpr Index period = 16384;

  std::vector<std::uint32_t> values{};  ///< Each is below `width * height`.
  Index width = 0;                      ///< Of the histogram.
  Index height = 0;
  std::vector<Bin> bins{};
  Index repeats = 0;
  Index tile = 0;  ///< The values of a task, or 0.

  [[nodiscard]] std::span<const Bin> histogram() const {
    return std::span(bins).first(width * height);
  }
};

/// The values are cut into parts, and each is counted into a histogram of its own.
struct Parts {
  /// A part for each of a rank's cores, if there is that much to do. There is at least one.
  Parts(const State& state, Index cores, int all_ranks);

  [[nodiscard]] Values of(const State& state, Index part) const;
  [[nodiscard]] int rank_of(Index part) const { return static_cast<int>(part * ranks / count); }

  Index count = 1;
  int ranks = 1;  ///< That get any.
};

// plain.cpp
const GpuKernels& gpu();
/// Has `submit(i)` make each repeat, with i going round from 0 up to `rotation`.
void repeat(const State& state, kit::Run& run, Index rotation, bool gpu_alone,
            const std::function<void(Index)>& submit);
void run_seq(State& state, kit::Run& run);
void run_omp(State& state, kit::Run& run);
void run_base(State& state, kit::Run& run);

// tuned.cpp
void run_tuned(State& state, kit::Run& run);
void warm_up(const State& state, Runtime& runtime);

}  // namespace tessera::apps::histo
