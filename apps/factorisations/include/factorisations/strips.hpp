// The task graph of `lu` and `qr`. A tile is a *strip* of whole columns, because a pivot or a
// reflector concerns every row. Step k factorises strip k from its diagonal down, which is its
// *panel*, and then updates each strip to the right.
#pragma once

#include <factorisations/problem.hpp>
#include <factorisations/team.hpp>
#include <kit/workers.hpp>
#include <tessera/runtime.hpp>

namespace tessera::factorisations {

/// One task, and how to submit it.
struct Work {
  Index step = 0;
  Index top = 0;    ///< The first row of the step's panel.
  Index depth = 0;  ///< The step's number of pivots or reflectors.
  MatrixBlock<double> panel{};
  MatrixBlock<double> strip{};  ///< What it writes.
  Help help{};
  Grain grain = Grain::fine;
  std::optional<Kind> only{};
  double share = 1;  ///< Of the work that step 0 does on a strip.

  void submit(const auto& kernel, const auto&... arguments) const {
    kit::submit_on(only, *help.runtime, kernel, arguments..., priority(help.priority), cost(share));
  }
};

/// The part of a task's strip from row `top` of the matrix down.
template <class T>
MatrixView<T> from_row(MatrixView<T> strip, Index top) {
  return dense::below(strip, top - strip.first_row());
}

/// What a method adds to the graph.
struct Tasks {
  std::function<void(const Work&)> submit_panel;
  std::function<void(const Work&)> submit_update;
  /// Waits for a step's panel, and copies its pivots or tau into the state.
  std::function<void(Index step, Index top)> collect;
};

class Strips {
 public:
  Strips(State& state, kit::Run& run);

  /// Submits all steps, and returns when every panel is done.
  void factorise(const Tasks& tasks);
  /// Calls `submit` for each strip with a later step, for a pass that only moves its elements.
  void revisit(const std::function<void(const Work&)>& submit) const;
  /// Waits for all tasks, and leaves the result in the state.
  void finish();

 private:
  [[nodiscard]] MatrixBlock<double> strip(Index j) const;
  [[nodiscard]] Work work(Index step, Index j) const;
  [[nodiscard]] int cores_for(Index step, Index j) const;
  void in_groups(Index width, const std::function<void(Index step, Index j)>& visit) const;
  void in_waves(const std::function<void(Index step, Index j)>& visit) const;
  void gather();

  State& state_;
  kit::Run& run_;
  Runtime& runtime_;
  Index tile_;
  Index strips_;
  Index steps_;
  Index cores_;
  bool has_gpu_;
  bool gpus_alone_;
  std::optional<Kind> panels_on_;
  std::optional<Attached<Matrix<double>>> whole_;  // With one rank,
  std::optional<dense::SpreadMatrix> spread_;      // and with several.
};

/// The columns of a strip.
Index choose_tile(const State& state, const Runtime& runtime);
kit::Variant<State> tiled_variant(Method method, void (*run)(State&, kit::Run&));

}  // namespace tessera::factorisations
