// The tuned variant: a right-looking factorisation as tasks on tiles.
//
// Step k factorises diagonal tile k (potrf), solves the tiles below it (trsm), and subtracts their
// products from every column to the right (syrk on the diagonal, gemm below it). Steps overlap
// freely; only the tiles order them. GPUs get the same operations in the order of order.cpp.
#include <algorithm>
#include <bit>
#include <cmath>
#include <dense/kernels.hpp>
#include <deque>
#include <tessera/tessera.hpp>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

/// On cores, one task updates a block of several tiles, because OpenBLAS then repacks their factors
/// less often. Larger blocks than this gain little more.
constexpr Index most_tiles_in_block = 16;
/// Blocks shrink with what is left of the matrix, so that a step keeps at least about this many
/// tasks. More would suit machines with many dozens of cores, and cost the others a few percent.
constexpr Index tasks_per_step = 20;

/// How many steps are submitted beyond the one whose result the program waits for. More hide the
/// program's wake-up and a column's copy from the GPU; fewer notice a bad pivot sooner.
constexpr Index steps_ahead = 4;
/// The same in tasks, for the order of a device. The runtime plans its memory by these.
constexpr Index tasks_ahead = 4096;

/// Rows or columns of tiles. `end` is excluded, and may lie beyond the matrix.
struct Span {
  Index first;
  Index end;
};

bool has_gpu(const Machine& machine) { return machine.count(cuda) > 0; }

class Factorisation {
 public:
  Factorisation(State& state, Runtime& runtime)
      : state_(state),
        runtime_(runtime),
        order_(state.order()),
        least_roots_(least_roots(state)),
        tile_(choose_tile(state, runtime.machine())),
        // A device keeps each tile apart, and would have to gather a block.
        joinable_(has_gpu(runtime.machine()) ? 0 : joinable_tiles(order_, tile_)),
        a_(runtime.attach_matrix(
            state.matrix.elements(),
            {.rows = order_, .cols = order_, .tile = tile_, .ld = state.matrix.view().ld()})),
        tiles_(a_.tile_rows()) {}

  void run(kit::Run& run) {
    a_.set_name("A");
    run.place("A", {0, 0, order_, order_}, 1);
    run.changes_in_place();
    for (Index k = 0; k < tiles_; ++k) infos_.push_back(runtime_.value<int>());
    const bool gpus_alone = dense::is_for_gpus_alone(runtime_, tile_);
    const Index capacity = dense::tiles_on_a_device(runtime_.machine(), tile_, tile_);
    if (gpus_alone || (has_gpu(runtime_.machine()) && tiles_ * (tiles_ + 1) / 2 > capacity)) {
      run_by_columns(run, capacity, gpus_alone);
    } else {
      run_by_steps(run);
    }
    runtime_.wait();
  }

 private:
  void run_by_columns(kit::Run& run, Index capacity, bool gpus_alone) {
    dense::InOrder in_order;
    Index submitted = 0;
    Index collected = 0;
    std::deque<Index> ends;  // For each column that is submitted and not collected, its last task.
    const auto collect = [&] {
      collect_column(collected++);
      ends.pop_front();
      const double x = static_cast<double>(collected) / static_cast<double>(tiles_);
      run.progress(x * x * (3 - 2 * x), 1);
    };
    for_each_operation(tiles_, capacity, [&](Operation operation) {
      const auto [row, col, k] = operation;
      if (row == k) run.frame(k);
      submit(runtime_, a_, infos_[k], operation, in_order.next(), gpus_alone);
      ++submitted;
      if (row == tiles_ - 1 && col == k) ends.push_back(submitted);
      if (!ends.empty() && submitted - ends.front() >= tasks_ahead) collect();
    });
    while (!ends.empty()) collect();
  }

  void run_by_steps(kit::Run& run) {
    for (Index k = 0; k < tiles_ + steps_ahead; ++k) {
      if (k < tiles_) {
        run.frame(k);
        submit_step(k);
      }
      if (const Index done = k - steps_ahead; done >= 0) {
        collect_column(done);
        const double left = static_cast<double>(tiles_ - done - 1) / static_cast<double>(tiles_);
        run.progress(1 - std::pow(left, 3), 1);
      }
    }
  }

  void submit_step(Index k) {
    runtime_.submit(dense::potrf, write(a_.tile(k, k)), overwrite(infos_[k]), urgency(k, k, true));
    for (Index i = k + 1; i < tiles_; ++i) {
      runtime_.submit(dense::trsm, read(a_.tile(k, k)), write(a_.tile(i, k)),
                      urgency(k, k, i == k + 1));
    }
    submit_updates(k);
  }

  /// The sides of a block are powers of two and it ends at multiples of them, so it depends on just
  /// one block of the step before.
  void submit_updates(Index k) {
    const Index area = tiles_in_block(tiles_ - k, tasks_per_step);
    for (Index j = k + 1, width = 0; j < tiles_; j += width) {
      // The next step waits for column k + 1, so that one goes alone.
      width = area >= tallest_block && j > k + 1 && j % 2 == 0 && j + 1 < joinable_ ? 2 : 1;
      const Index height = std::min(area / width, tallest_block);
      const Span cols{j, j + width};
      const MatrixBlock<double> factor = block(cols, {k, k + 1});
      runtime_.submit(dense::syrk, read(factor), write(block(cols, cols)), urgency(j, k, true));
      for (Index i = cols.end; i < joinable_;) {
        const Span rows{i, std::min((i / height + 1) * height, joinable_)};
        update(rows, cols, k);
        i = rows.end;
      }
      for (Index i = std::max(cols.end, joinable_); i < tiles_; ++i) {
        for (Index col = j; col < cols.end; ++col) update({i, i + 1}, {col, col + 1}, k);
      }
    }
  }

  void update(Span rows, Span cols, Index k) {
    runtime_.submit(dense::gemm, read(block(rows, {k, k + 1})), read(block(cols, {k, k + 1})),
                    write(block(rows, cols)), urgency(cols.first, k, false));
  }

  /// The priority of step k's work on column j: the length of the longest chain of tasks that
  /// follows it. In units of a trsm, that is 2 for each update left to the column, then 3 for each
  /// later column. Ties go to the tasks that lead to the next potrf.
  [[nodiscard]] Priority urgency(Index j, Index k, bool leads_to_potrf) const {
    const Index chain = 2 * (j - k) + 3 * (tiles_ - j);
    return priority(static_cast<int>(2 * chain + (leads_to_potrf ? 1 : 0)));
  }

  [[nodiscard]] MatrixBlock<double> block(Span rows, Span cols) const {
    const auto length = [&](Span span) {
      return std::min(span.end * tile_, order_) - span.first * tile_;
    };
    return a_.block(rows.first * tile_, cols.first * tile_, length(rows), length(cols));
  }

  /// Waits for a finished column of L and checks its pivots. That also brings it back from a GPU
  /// while later steps run, so that little is left to copy at the end.
  void collect_column(Index k) {
    const int info = runtime_.get(infos_[k]);
    auto column = runtime_.acquire(read(block({k, tiles_}, {k, k + 1})));
    for (Index j = 0; j < column->cols(); ++j) {
      const bool lost = is_lost((*column)(j, j), least_roots_[k * tile_ + j], info != 0);
      if (!lost && j + 1 != info) continue;
      column.release();
      give_up(k * tile_ + j);
    }
  }

  [[noreturn]] void give_up(Index column) {
    runtime_.cancel();
    try {
      runtime_.wait();
    } catch (const Cancelled&) {
      // As asked for. The pivot is the error to report.
    }
    fail_at_pivot(state_, column);
  }

  const State& state_;
  Runtime& runtime_;
  Index order_;
  std::vector<double> least_roots_;
  Index tile_;
  Index joinable_;
  Attached<Matrix<double>> a_;
  Index tiles_;
  std::vector<Value<int>> infos_;  // What each step's potrf reported.
};

}  // namespace

void submit(Runtime& runtime, const Matrix<double>& a, const Value<int>& info, Operation operation,
            Priority priority, bool gpus_alone) {
  const auto [row, col, k] = operation;
  const auto task = [&](const auto& kernel, const auto&... arguments) {
    if (gpus_alone) return runtime.submit(kernel, arguments..., priority, on(cuda));
    runtime.submit(kernel, arguments..., priority);
  };
  if (row == k) return task(dense::potrf, write(a.tile(k, k)), overwrite(info));
  if (col == k) return task(dense::trsm, read(a.tile(k, k)), write(a.tile(row, k)));
  if (row == col) return task(dense::syrk, read(a.tile(row, k)), write(a.tile(row, row)));
  task(dense::gemm, read(a.tile(row, k)), read(a.tile(col, k)), write(a.tile(row, col)));
}

// The tile decides the order of the sums, so it must not depend on the number of cores.
Index choose_tile(const State& state, const Machine& machine) {
  const Index order = state.order();
  if (state.tile != 0) return std::min(state.tile, order);
  // Larger tiles run nearer the peak, and smaller ones give more tasks and a shorter critical path.
  // OpenBLAS's kernels work on 4, 8, 12 or 16 rows at a time, and on 384 columns at the most.
  constexpr Index multiple = 48;
  constexpr Index tiles_across = 20;
  constexpr Index huge_order = 24576;
  Index tile = std::clamp<Index>(order / tiles_across / multiple * multiple, 96, 384);
  if (has_gpu(machine)) tile = 1024;
  if (order >= huge_order) tile *= 2;
  // A device that cannot hold the matrix needs enough tiles to shape its blocks with.
  constexpr Index least_capacity = 30;
  constexpr Index least_gpu_tile = 256;
  while (has_gpu(machine) && tile > least_gpu_tile &&
         dense::tiles_on_a_device(machine, tile, tile) <
             std::min(least_capacity, (order / tile + 1) * (order / tile + 2) / 2)) {
    tile /= 2;
  }
  return std::min(tile, order);
}

// Blocks differ with the number of ranks. OpenBLAS rounds an element the same way in a call of any
// shape, but for the rows and columns left over by its kernel, and for products up to 100³, which
// have a kernel of their own. A depth beyond 384 it may halve.
Index joinable_tiles(Index order, Index tile) {
  return tile > 100 && tile % (tile > 384 ? 32 : 16) == 0 ? order / tile : 0;
}

Index tiles_in_block(Index across, Index tasks) {
  const Index area = std::clamp<Index>(across * across / 2 / tasks, 1, most_tiles_in_block);
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(area)));
}

void factorise_in_tiles(State& state, kit::Run& run) {
  if (state.spread) return factorise_on_ranks(state, run);
  Factorisation(state, run.runtime()).run(run);
}

}  // namespace tessera::apps::cholesky
