// The right-looking factorisation of tiled.cpp, on a grid of ranks. Every tile gets the same
// operations in the same order as there, so the bits do not depend on the number of ranks.
//
// A finished column of tiles is a panel, which the other ranks read. On cores, panels go through a
// ring of a few buffers: a rank then receives into pages that it has already, and holds no more
// than the ring, however far ahead the others are.
#include <algorithm>
#include <cmath>
#include <dense/kernels.hpp>
#include <kit/workers.hpp>
#include <tessera/ranks.hpp>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

using dense::ConstView;
using dense::Deal;
using dense::View;

/// How many panels are in use at once.
constexpr Index window = 4;
/// A task updates a block of tiles, as in tiled.cpp. The next panel may have to wait for it, so
/// blocks shrink until each core has about this many in a step.
constexpr Index tasks_per_core = 3;

void factorise_and_share(View a, View shared, int& info) {
  info = dense::cpu_blas().potrf(a);
  dense::copy(a, shared);
}

void solve_and_share(ConstView l, View b, View shared) {
  dense::cpu_blas().trsm(l, b);
  dense::copy(b, shared);
}

class SpreadFactorisation {
 public:
  SpreadFactorisation(Runtime& runtime, dense::Part& part, Index order)
      : runtime_(runtime),
        rows_(part.rows),
        cols_(part.cols),
        tiles_(rows_.tiles()),
        a_(runtime, part, "A"),
        on_cores_(kit::on_every_rank(runtime, runtime.machine().count(cuda) == 0)),
        gpus_alone_(kit::on_every_rank(runtime, dense::is_for_gpus_alone(runtime, rows_.tile()))),
        // A device keeps each tile apart, and would have to gather a block.
        joinable_(on_cores_ ? joinable_tiles(order, rows_.tile()) : 0),
        cores_(runtime.ranks() * std::max<Index>(kit::fewest_workers(runtime, cpu), 1)) {
    // A buffer must always belong to the ranks that make its panel.
    const Index slots = cols_.hands() <= 2 ? window : cols_.hands();
    for (Index k = 0; on_cores_ && k < std::min(slots, tiles_); ++k) {
      ring_.emplace_back();
      for (int p = 0; p < rows_.hands(); ++p) {
        const Index height = dense::HostMatrix::leading_dimension(rows_.length_of_hand(p));
        Matrix<double>& buffer =
            ring_.back().emplace_back(runtime.matrix<double>(height, rows_.tile(), rows_.tile()));
        buffer.set_name("panel");
        distribute(runtime, buffer, on_rank(part.rank_at(p, cols_.hand(k))));
      }
    }
  }

  /// Returns the first column, from 0, that a potrf refused, or the order.
  Index run(State& state, kit::Run& run) {
    Index refused = state.order();
    for (Index k = 0; k < tiles_ + window && refused == state.order(); ++k) {
      if (k < tiles_) {
        // Rank 0 draws the frames.
        if (k > 0 && run.steps_to_frame(k - 1) == 1) gather(state);
        run.frame(k);
        submit_panel(k);
        submit_updates(k);
        drop_panel(k);
      }
      if (const Index done = k - window; done >= 0) {
        if (const int info = runtime_.get(infos_[done]); info != 0)
          refused = done * rows_.tile() + info - 1;
        run.progress(
            1 - std::pow(1 - static_cast<double>(done + 1) / static_cast<double>(tiles_), 3), 1);
      }
    }
    runtime_.wait();
    return refused;
  }

  void gather(State& state) const {
    a_.gather(state.matrix.view(), dense::SpreadMatrix::Shape::lower_triangle);
  }

 private:
  /// Tile (`row`, `k`) of L, and those that follow it on its rank.
  [[nodiscard]] MatrixBlock<double> panel(Index k, Index row, Index count = 1) const {
    if (ring_.empty()) return a_.tiles(row, k, count);
    return ring_[k % std::ssize(ring_)][rows_.hand(row)].block(
        rows_.place(row) * rows_.tile(), 0, rows_.length(row, count), cols_.length(k));
  }

  void submit(const auto& kernel, const auto&... arguments) {
    if (gpus_alone_) return runtime_.submit(kernel, arguments..., on(cuda));
    runtime_.submit(kernel, arguments...);
  }

  void submit_panel(Index k) {
    const Value<int>& info = infos_.emplace_back(runtime_.value<int>());
    distribute(runtime_, info, on_rank(owner(a_.tiles(k, k))));
    if (ring_.empty()) {
      submit(dense::potrf, write(a_.tiles(k, k)), overwrite(info), urgency(k, k, k));
    } else {
      runtime_.submit("potrf", factorise_and_share, write(a_.tiles(k, k)), overwrite(panel(k, k)),
                      overwrite(info), urgency(k, k, k));
    }
    for (Index i = k + 1; i < tiles_; ++i) {
      if (ring_.empty()) {
        submit(dense::trsm, read(panel(k, k)), write(a_.tiles(i, k)), urgency(i, k, k));
      } else {
        runtime_.submit("trsm", solve_and_share, read(panel(k, k)), write(a_.tiles(i, k)),
                        overwrite(panel(k, i)), urgency(i, k, k));
      }
    }
  }

  void submit_updates(Index k) {
    const Index area = tiles_in_block(tiles_ - k, tasks_per_core * cores_);
    for (Index j = k + 1, width = 0; j < tiles_; j += width) {
      // Two columns go together if they and their factors lie side by side.
      const bool paired = area >= tallest_block && j > k + 1 && j + 1 < joinable_ &&
                          cols_.hand(j) == cols_.hand(j + 1) && rows_.hand(j) == rows_.hand(j + 1);
      width = paired ? 2 : 1;
      submit(dense::syrk, read(panel(k, j, width)), write(a_.tiles(j, j, width, width)),
             urgency(j, j, k));
      const Index height = std::min(area / width, tallest_block);
      for (int p = 0; p < rows_.hands(); ++p) {
        const Index last = rows_.place_after(p, joinable_ - 1);
        for (Index at = rows_.place_after(p, j + width - 1), end = 0; at < last; at = end) {
          end = std::min((at / height + 1) * height, last);
          update(rows_.held(p)[at], end - at, j, width, k);
        }
      }
      for (Index i = std::max(j + width, joinable_); i < tiles_; ++i) {
        for (Index col = j; col < j + width; ++col) update(i, 1, col, 1, k);
      }
    }
  }

  void update(Index row, Index down, Index col, Index across, Index k) {
    submit(dense::gemm, read(panel(k, row, down)), read(panel(k, col, across)),
           write(a_.tiles(row, col, down, across)), urgency(row, col, k));
  }

  void drop_panel(Index k) {
    if (ring_.empty()) return a_.drop_copies(k, tiles_, k, k + 1);
    if (std::ssize(ring_) <= window) return;
    for (const Matrix<double>& buffer : ring_[k % std::ssize(ring_)]) drop_copies(runtime_, buffer);
  }

  /// Of step k's work on tile (i, j). The columns within the window go first, each from the top.
  /// The rest of the step follows the last of them, since the next panel needs this one's buffer.
  [[nodiscard]] Priority urgency(Index i, Index j, Index k) const {
    const Index due = std::min(j, k + window - 1);
    const Index turn = j == due ? i : tiles_ + j;
    return priority(static_cast<int>((tiles_ - due) * 2 * tiles_ - turn));
  }

  Runtime& runtime_;
  const Deal& rows_;
  const Deal& cols_;
  Index tiles_;
  dense::SpreadMatrix a_;
  bool on_cores_;
  bool gpus_alone_;
  Index joinable_;
  Index cores_;
  std::vector<std::vector<Matrix<double>>> ring_;  // For each slot, a buffer for each row of ranks.
  std::vector<Value<int>> infos_;
};

}  // namespace

dense::Part& own_part(const State& state, Runtime& runtime) {
  Spread& spread = *state.spread;
  if (spread.part) return *spread.part;
  const Index tile = dense::least_on_any_rank(runtime, choose_tile(state, runtime.machine()));
  // Two ranks share out columns, which back and forth come in pairs. A row's work grows with its
  // number, so rows always go back and forth.
  const int across = runtime.ranks() == 2 ? 2 : dense::grid_columns(runtime.ranks());
  spread.part.emplace(
      Deal(spread.order, tile, runtime.ranks() / across, Deal::Order::back_and_forth),
      Deal(spread.order, tile, across,
           across == 2 ? Deal::Order::back_and_forth : Deal::Order::in_turn),
      runtime.rank());
  std::exchange(spread.fill, nullptr)(*spread.part);
  return *spread.part;
}

void factorise_on_ranks(State& state, kit::Run& run) {
  Runtime& runtime = run.runtime();
  dense::Part& part = own_part(state, runtime);
  const std::vector<double> before = dense::diagonal_of(runtime, part, state.order());
  SpreadFactorisation factorisation(runtime, part, state.order());
  const Index refused = factorisation.run(state, run);

  std::vector<double>& roots = state.spread->roots =
      dense::diagonal_of(runtime, part, state.order());
  const Index refused_tile = refused < state.order() ? refused / part.rows.tile() : -1;
  for (Index j = 0; j < state.order(); ++j) {
    if (j == refused ||
        is_lost(roots[j], least_root(before[j]), j / part.rows.tile() == refused_tile))
      fail_at_pivot(state, j);
  }
  if (state.spread->is_gathered) factorisation.gather(state);
}

}  // namespace tessera::apps::cholesky
