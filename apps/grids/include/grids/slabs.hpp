// The loops of cell_loops.hpp as tasks, one for each slab of planes, on cores or a GPU.
#pragma once

#include <grids/cell_loops.hpp>
#include <kit/run.hpp>
#include <kit/workers.hpp>
#include <tessera/ranks.hpp>

namespace tessera::grids {

/// A cell formula as a kernel. `launch` may be null if there is no GPU.
template <class Formula>
struct CellKernel {
  const char* name;
  Formula formula;
  CellLauncher<Formula> launch;
  Index reach = 0;  ///< How many planes away the formula reads.
};

/// How far a run has come, for its progress bar.
struct Steps {
  Index done = 0;
  Index total = 1;

  void report(kit::Run& run) const {
    run.progress(static_cast<double>(done), static_cast<double>(std::max<Index>(total, 1)));
  }
};

/// Cuts grids of the same depth in the same way, and gives each rank a run of slabs.
class Slabs {
 public:
  /// With `planes` 0, a GPU or each core gets one slab. The grids take so many bytes.
  Slabs(kit::Run& run, Index depth, Index planes, double bytes);

  [[nodiscard]] Index planes() const { return planes_; }
  [[nodiscard]] const kit::Sweeps& sweeps() const { return sweeps_; }
  /// Before any grid is made.
  void set_planes(Index planes) { planes_ = planes; }

  [[nodiscard]] GridShape shape(Index width, Index height) const {
    return {.size = {width, height, depth_}, .tile = {width, height, planes_}};
  }
  template <class T>
  [[nodiscard]] Grid<T> grid(Index width, Index height, const char* name) const {
    Grid<T> grid = run_.runtime().grid<T>(shape(width, height));
    grid.set_name(name);
    distribute(run_.runtime(), grid,
               [this](const TilePosition& tile) { return owner(tile.index.z * planes_); });
    return grid;
  }
  /// The planes from `first` up to `end` that the grid has.
  template <class T>
  [[nodiscard]] GridBlock<T> between(const Grid<T>& grid, Index first, Index end) const {
    first = std::max<Index>(first, 0);
    return grid.block({0, 0, first}, {grid.size().x, grid.size().y, std::min(end, depth_) - first});
  }

  /// Submits a task where the slab of plane z is.
  void submit_at(Index z, const auto& kernel, const auto&... arguments) const {
    kit::submit_on(sweeps_.only, run_.runtime(), kernel, arguments..., on_rank(owner(z)));
  }

  /// Applies the kernel to `cells`. With `Mode::overwrite`, that sets all of `out`. A formula
  /// whose planes hold more than cells sets the rest in `finish_plane(out, z)`, for `check_access`.
  template <class Formula, class In, Mode mode, class Out>
  void apply(const CellKernel<Formula>& kernel, const Box& cells, const Grid<In>& in,
             const Access<mode, Out>& out, Steps steps) const {
    const Formula formula = kernel.formula;
    const Kernel task{
        kernel.name,
        cpu([formula, steps, &run = run_](Box part, InOf<Formula> from, OutOf<Formula> to) {
          steps.report(run);
          for (Index top = part.origin.y; top < part.end(1); top += rows_a_band(part)) {
            for (Index z = part.origin.z; z < part.end(2); ++z)
              on_band(formula, part, top, z, from, to);
          }
          if constexpr (requires { formula.finish_plane(to, 0); }) {
            for (Index z = part.origin.z; z < part.end(2); ++z) formula.finish_plane(to, z);
          }
        }),
        cuda([formula, steps, &run = run_, launch = kernel.launch](
                 CudaContext& context, Box part, InOf<Formula> from, OutOf<Formula> to) {
          steps.report(run);
          launch(context.stream(), formula, part, from, to);
        })};
    for (Index first = 0; first < depth_; first += planes_) {
      Box part = cells;
      part.origin.z = std::max(first, cells.origin.z);
      part.size.z = std::min(first + planes_, cells.end(2)) - part.origin.z;
      if (part.size.z <= 0) continue;
      const auto slab = between(out.data, first, first + planes_);
      submit_at(first, task, part,
                read(between(in, first - kernel.reach, first + planes_ + kernel.reach)),
                Access<mode, std::remove_const_t<decltype(slab)>>{slab});
    }
  }

 private:
  [[nodiscard]] int owner(Index z) const;

  kit::Run& run_;
  Index depth_;
  Index planes_;
  kit::Sweeps sweeps_;
};

}  // namespace tessera::grids
