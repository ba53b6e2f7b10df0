// The tuned variant: a right-looking factorisation as tasks on tiles.
//
// Step k factorises diagonal tile k (potrf), solves the tiles below it (trsm), and subtracts their
// products from every column to the right (syrk on the diagonal, gemm below it). Steps overlap
// freely; only the tiles order them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <dense/kernels.hpp>
#include <tessera/tessera.hpp>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

/// On cores, one gemm updates a strip of up to this many tiles, and packs their common factor once.
/// Taller strips gain little more, and leave fewer tasks to share out.
constexpr Index most_tiles_in_strip = 8;

/// How many steps are submitted beyond the one whose result the program waits for. More hide the
/// program's wake-up and a column's copy from the GPU; fewer notice a bad pivot sooner.
constexpr Index steps_ahead = 4;

bool has_gpu(const Machine& machine) { return machine.count(cuda) > 0; }

class Factorisation {
 public:
  Factorisation(State& state, Runtime& runtime)
      : state_(state),
        runtime_(runtime),
        order_(state.order()),
        tile_(choose_tile(state, runtime.machine())),
        // A device keeps each tile apart, and would have to gather a strip.
        tallest_strip_(has_gpu(runtime.machine()) ? 1 : most_tiles_in_strip),
        a_(runtime.attach_matrix(
            state.matrix.elements(),
            {.rows = order_, .cols = order_, .tile = tile_, .ld = state.matrix.view().ld()})),
        tiles_(a_.tile_rows()) {}

  void run(kit::Run& run) {
    for (Index k = 0; k < tiles_ + steps_ahead; ++k) {
      if (k < tiles_) submit_step(k);
      if (const Index done = k - steps_ahead; done >= 0) {
        collect_column(done);
        const double left = static_cast<double>(tiles_ - done - 1) / static_cast<double>(tiles_);
        run.progress(1 - std::pow(left, 3), 1);
      }
    }
    runtime_.wait();
  }

 private:
  void submit_step(Index k) {
    infos_.push_back(runtime_.value<int>());
    runtime_.submit(dense::potrf, write(a_.tile(k, k)), overwrite(infos_[k]), urgency(k, k, true));
    for (Index i = k + 1; i < tiles_; ++i) {
      runtime_.submit(dense::trsm, read(a_.tile(k, k)), write(a_.tile(i, k)),
                      urgency(k, k, i == k + 1));
    }
    for (Index j = k + 1; j < tiles_; ++j) {
      runtime_.submit(dense::syrk, read(a_.tile(j, k)), write(a_.tile(j, j)), urgency(j, k, true));
      // Strips are short in the columns that are needed soon. Their heights are powers of two and
      // they end at multiples of that, so a strip depends on just one of the step before.
      const auto height = static_cast<Index>(
          std::bit_floor(static_cast<std::size_t>(std::min(j - k, tallest_strip_))));
      for (Index i = j + 1, end = 0; i < tiles_; i = end) {
        end = (i / height + 1) * height;
        runtime_.submit(dense::gemm, read(strip(i, end, k)), read(a_.tile(j, k)),
                        write(strip(i, end, j)), urgency(j, k, false));
      }
    }
  }

  /// The priority of step k's work on column j: the length of the longest chain of tasks that
  /// follows it. In units of a trsm, that is 2 for each update left to the column, then 3 for each
  /// later column. Ties go to the tasks that lead to the next potrf.
  [[nodiscard]] Priority urgency(Index j, Index k, bool leads_to_potrf) const {
    const Index chain = 2 * (j - k) + 3 * (tiles_ - j);
    return priority(static_cast<int>(2 * chain + (leads_to_potrf ? 1 : 0)));
  }

  /// The tiles of a column from row `first` up to `end`, or to the bottom.
  [[nodiscard]] MatrixBlock<double> strip(Index first, Index end, Index col) const {
    return a_.block(first * tile_, col * tile_, std::min(end * tile_, order_) - first * tile_,
                    std::min(tile_, order_ - col * tile_));
  }

  /// Waits for a finished column of L and checks its pivots. That also brings it back from a GPU
  /// while later steps run, so that little is left to copy at the end.
  void collect_column(Index k) {
    if (const int info = runtime_.get(infos_[k]); info != 0) give_up(k * tile_ + info - 1);
    auto column = runtime_.acquire(read(strip(k, tiles_, k)));
    // OpenBLAS takes a NaN for a good pivot.
    for (Index j = 0; j < column->cols(); ++j) {
      if (is_positive((*column)(j, j))) continue;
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
  Index tile_;
  Index tallest_strip_;
  Attached<Matrix<double>> a_;
  Index tiles_;
  std::vector<Value<int>> infos_;  // What each step's potrf reported.
};

}  // namespace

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
  return std::min(tile, order);
}

void factorise_in_tiles(State& state, kit::Run& run) {
  Factorisation(state, run.runtime()).run(run);
}

}  // namespace tessera::apps::cholesky
