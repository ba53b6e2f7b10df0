// A whole step in one pass over memory. A GPU shares the layout, `begin` and `finish`, and has its
// own steps in gpu.cu.
//
// The inside of the grid is cut into *bands* of 32 rows. A row's equations lie within its band. A
// column's run through all bands, but they are linear, so a band needs just two numbers from the
// others: the eliminated value that enters at its top, and the solution below its bottom. Those
// follow from two weighted sums of each band's right-hand sides. So a step is:
//   1. `connect`: for each column, from the bands' sums to their two inflows. That is 1/16 of the
//      data.
//   2. `advance`: each band, by itself and in cache, solves its part of the columns, solves its
//      rows, and leaves the next step's right-hand sides and their sums.
//
// A band is stored as squares of 32 x 32. Both sweeps take 32 lines side by side, a *lane* for
// each, so a square is transposed on the way in and on the way out. Cells beyond the grid pass
// values on.
#pragma once

#include <span>
#include <tessera/views.hpp>

#include "formula.hpp"

// A warp has few others to hide behind, so it starts all the loads of a square at once.
#ifdef __CUDA_ARCH__
#define TESSERA_WHOLE_SQUARE _Pragma("unroll")
#else
#define TESSERA_WHOLE_SQUARE
#endif

namespace tessera::apps::adi {

inline constexpr int side = 32;
inline constexpr Index square_size = Index{side} * side;

/// About a row or a column. The defaults are for one beyond the grid.
struct Line {
  Pivot pivot{0, 1};  ///< Of the lines that cross it, where they do.
  double inside = 0;
  double start = 0;  ///< Its own two boundary values.
  double end = 0;
  double in_last = 0;   ///< A row's weight in its band's last eliminated value,
  double in_first = 0;  ///< and in the solution at its band's top. Likewise for a column.
};

struct Band {
  double through = 0;    ///< How much of a value at one edge arrives at the other.
  double reflected = 0;  ///< How much of the inflow at the top returns in the solution there.
};

/// What is the same in every step. The lines are padded to whole squares.
struct Scheme {
  std::span<const Line> columns;
  std::span<const Line> rows;
  double hx;
};

/// One band's part of a task's data.
struct BandData {
  double* squares;
  double* above;  ///< For each column: a sum or an inflow.
  double* below;
  const Line* rows;
};

/// `work` has a row for each band, and `edges` two.
TESSERA_HOST_DEVICE inline BandData band_of(const Scheme& scheme, GridView<double> work,
                                            GridView<double> edges, Index band) {
  return {work.row(band), edges.row(2 * band), edges.row(2 * band + 1),
          &scheme.rows[(work.origin().y + band) * side]};
}

// A `Team` has the 32 lanes:
//   each(f)           calls f(lane) for all of them;
//   Lanes             a number for each;
//   spare(line)       a line of a square in fast memory;
//   transpose_to(to)  writes that square, transposed;
//   expect(line)      hints that a line will be needed.

template <class Team>
TESSERA_HOST_DEVICE void sum_columns(Team& team, const BandData& band, Index square) {
  const double* g = band.squares + square * square_size;
  typename Team::Lanes last{};
  typename Team::Lanes first{};
  TESSERA_WHOLE_SQUARE
  for (int y = 0; y < side; ++y) {
    const Line row = band.rows[y];
    team.each([&](int x) {
      last[x] += row.in_last * g[y * side + x];
      first[x] += row.in_first * g[y * side + x];
    });
  }
  team.each([&](int x) {
    band.above[square * side + x] = last[x];
    band.below[square * side + x] = first[x];
  });
}

/// Fills a band from `u`, whose row `first_row` is the band's first.
template <class Team>
TESSERA_HOST_DEVICE void begin(Team& team, const Scheme& scheme, const BandData& band,
                               GridView<const double> u, Index first_row, Index square) {
  double* g = band.squares + square * square_size;
  const Index columns = u.width() - 2 - square * side;
  const double h = scheme.hx;
  TESSERA_WHOLE_SQUARE
  for (int y = 0; y < side; ++y) {
    const bool inside = first_row + y < u.height();
    const double* row = u.row(inside ? first_row + y : first_row) + square * side;
    team.each([&](int x) {
      g[y * side + x] = inside && x < columns ? spread(row[x], row[x + 1], row[x + 2], h) : 0;
    });
  }
  sum_columns(team, band, square);
}

/// Leaves the right-hand sides of the rows, transposed.
template <class Team>
void solve_columns(Team& team, const BandData& band, Index square) {
  double* g = band.squares + square * square_size;
  typename Team::Lanes value;
  team.each([&](int x) { value[x] = band.above[square * side + x]; });
  for (int y = 0; y < side; ++y) {
    const Pivot pivot = band.rows[y].pivot;
    team.each(
        [&](int x) { team.spare(y)[x] = value[x] = eliminate(g[y * side + x], value[x], pivot); });
  }
  team.each([&](int x) { value[x] = band.below[square * side + x]; });
  for (int y = side - 1; y >= 0; --y) {
    const Line row = band.rows[y];
    team.each([&](int x) {
      value[x] = substitute(row.inside * team.spare(y)[x], value[x], row.pivot);
      // Spreading the solution of (1 - hδ²) v = g gives (1 + hδ²) v, which is 2 v - g.
      team.spare(y)[x] = 2 * value[x] - g[y * side + x];
    });
  }
  team.transpose_to(g);
}

/// One step. With `last`, the band is left holding the temperatures.
template <class Team>
void advance(Team& team, const Scheme& scheme, const BandData& band, bool last) {
  const Index squares = static_cast<Index>(scheme.columns.size()) / side;
  const Line* columns = scheme.columns.data();
  typename Team::Lanes here;
  team.each([&](int y) { here[y] = band.rows[y].start; });
  for (Index square = 0; square < squares; ++square) {
    solve_columns(team, band, square);
    double* __restrict lines = band.squares + square * square_size;
    const Line* __restrict crossed = columns + square * side;
    for (int x = 0; x < side; ++x) {
      double* line = lines + x * side;
      const Pivot pivot = crossed[x].pivot;
      team.expect(line + square_size);
      team.each([&](int y) { line[y] = here[y] = eliminate(line[y], here[y], pivot); });
    }
  }

  // Substitution runs one column ahead, since spreading needs both neighbours.
  const double h = last ? 0 : scheme.hx;
  const Index end = squares * side;
  alignas(64) typename Team::Lanes after;
  team.each([&](int y) {
    after[y] = band.rows[y].end;
    here[y] = substitute(columns[end - 1].inside * here[y], after[y], columns[end - 1].pivot);
  });
  const auto emit = [&](int x, const auto& solve_before) {
    team.each([&](int y) {
      const double before = solve_before(y);
      team.spare(x)[y] = spread(before, here[y], after[y], h);
      after[y] = here[y];
      here[y] = before;
    });
  };
  for (Index square = squares - 1; square >= 0; --square) {
    const auto substitute_before = [&](int x) {
      const double* line = band.squares + square * square_size + (x - 1) * side;
      const Line column = columns[square * side + x - 1];
      team.expect(line - square_size);
      emit(x, [&](int y) { return substitute(column.inside * line[y], here[y], column.pivot); });
    };
    for (int x = side - 1; x > 0; --x) substitute_before(x);
    if (square > 0) {
      substitute_before(0);
    } else {
      emit(0, [&](int y) { return band.rows[y].start; });
    }
    team.transpose_to(band.squares + square * square_size);
    sum_columns(team, band, square);
  }
}

/// Copies the temperatures that `advance` has left to `u`, with the ends of the rows.
template <class Team>
TESSERA_HOST_DEVICE void finish(Team& team, const BandData& band, GridView<double> u,
                                Index first_row, Index square) {
  const double* from = band.squares + square * square_size;
  const Index columns = u.width() - 2 - square * side;
  for (int y = 0; y < side && first_row + y < u.height(); ++y) {
    double* row = u.row(first_row + y) + square * side;
    team.each([&](int x) {
      if (x < columns) row[x + 1] = from[y * side + x];
    });
    if (square == 0) row[0] = band.rows[y].start;
    if (columns <= side) row[columns + 1] = band.rows[y].end;
  }
}

/// Turns the sums of 32 columns into inflows. `edges` has all bands of some columns.
template <class Team>
void connect(Team& team, const Scheme& scheme, std::span<const Band> bands, GridView<double> edges,
             Index square) {
  const Line* columns = &scheme.columns[edges.origin().x + square * side];
  const auto count = static_cast<Index>(bands.size());
  typename Team::Lanes flow;
  team.each([&](int x) { flow[x] = columns[x].start; });
  for (Index index = 0; index < count; ++index) {
    double* above = edges.row(2 * index) + square * side;
    const Band band = bands[index];
    team.expect(above + side);
    team.expect(above + edges.row_stride());
    team.each([&](int x) {
      const double sum = above[x];
      above[x] = flow[x];
      flow[x] = sum + band.through * flow[x];
    });
  }
  team.each([&](int x) { flow[x] = columns[x].end; });
  for (Index index = count - 1; index >= 0; --index) {
    const double* above = edges.row(2 * index) + square * side;
    double* below = edges.row(2 * index + 1) + square * side;
    const Band band = bands[index];
    team.each([&](int x) {
      const double sum = below[x];
      below[x] = flow[x];
      flow[x] = sum + band.reflected * above[x] + band.through * flow[x];
    });
  }
}

/// What the module adi_cuda launches, each for all the bands or columns of its views.
struct GpuKernels {
  void (*begin)(void* stream, const Scheme&, GridView<const double> u, GridView<double> work,
                GridView<double> edges);
  void (*connect)(void* stream, const Scheme&, std::span<const Band>, GridView<double> edges);
  /// `stacks` are to the rows what bands are to the columns. `spare` is as large as `edges`.
  void (*advance)(void* stream, const Scheme&, std::span<const Band> stacks, GridView<double> work,
                  GridView<double> edges, double* spare, bool last);
  void (*finish)(void* stream, const Scheme&, GridView<double> work, GridView<double> edges,
                 GridView<double> u);
};
extern "C" const GpuKernels* tessera_adi_gpu_kernels();

}  // namespace tessera::apps::adi
