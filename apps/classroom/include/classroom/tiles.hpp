// A state's grids, lent to the runtime and cut into tiles.
#pragma once

#include <classroom/state.hpp>
#include <kit/workers.hpp>
#include <tessera/runtime.hpp>

namespace tessera::classroom {

/// Under `mpirun`, every rank has whole grids, and computes one run of their tiles.
class Tiles {
 public:
  /// `for_a_core` is the largest tile that suits the kernel. Unless the user has chosen the tiles,
  /// a GPU gets the whole grid as one, since it takes that many cells to keep it busy.
  Tiles(State& state, kit::Run& run, Index3 for_a_core);

  [[nodiscard]] const Grid<Cell>& now() const { return now_; }
  [[nodiscard]] const Grid<Cell>& next() const { return next_; }
  /// Of the state too. It waits for nothing.
  void swap();

  /// The number of each tile of `now`, row by row.
  [[nodiscard]] std::vector<Index3> all() const;
  /// A tile of `now`, and the cells of the grid within `depth` of it: all that so many steps need.
  [[nodiscard]] GridBlock<Cell> around(Index3 tile, Index depth) const;
  /// A number for each tile, as a grid with the same tiles and owners. It starts as zeros.
  [[nodiscard]] Grid<Index> number_for_each(const char* name) const;
  /// Whether no core gets a task.
  [[nodiscard]] bool gpu_alone() const { return workers_.gpu_alone; }

  void submit(const auto& kernel, const auto&... arguments) {
    kit::submit_on(workers_.only, runtime_, kernel, arguments...);
  }

 private:
  [[nodiscard]] Index3 tile_for(Index3 size, Index3 for_a_core) const;

  State& state_;
  Runtime& runtime_;
  kit::Sweeps workers_;
  std::array<Attached<Grid<Cell>>, 2> loans_;
  Grid<Cell> now_;
  Grid<Cell> next_;
};

/// Calls a function of an app's CUDA module, which is opened on the first call.
template <class Function>
void launch(const char* module, const char* name, auto... arguments) {
  static Function* const function = kit::module_function<Function>(module, name);
  function(arguments...);
}

}  // namespace tessera::classroom
