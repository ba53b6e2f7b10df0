// The Cholesky factorisation A = L Lᵀ of a symmetric positive definite matrix.
#pragma once

#include <dense/spread.hpp>
#include <functional>
#include <kit/app.hpp>
#include <memory>
#include <optional>
#include <string>
#include <tessera/data.hpp>
#include <tessera/hints.hpp>
#include <tessera/machine.hpp>
#include <tessera/matrix.hpp>
#include <vector>

namespace tessera::apps::cholesky {

/// The problem under `mpirun`. Its tiles are made once the ranks have agreed on their size.
struct Spread {
  Index order = 0;
  std::function<void(dense::Part&)> fill{};
  bool is_gathered = false;  ///< Whether rank 0 is to get all of L.
  std::optional<dense::Part> part{};
  std::vector<double> roots{};  ///< L's diagonal.
};

struct State {
  /// The lower triangle holds A before a variant runs, and L afterwards. The rest is not used.
  dense::HostMatrix matrix{};
  Index tile = 0;  ///< 0 leaves it to `choose_tile`.
  /// Null with one rank. With several, `matrix` is only where rank 0 gathers L.
  std::shared_ptr<Spread> spread{};

  // For messages about a matrix that came from a file.
  std::string file{};
  std::vector<Index> diagonal_lines{};

  [[nodiscard]] Index order() const { return spread ? spread->order : matrix.view().rows(); }
};

kit::App app();

// problem.cpp
State load(const kit::Settings& settings);
State generate(const kit::Settings& settings);
/// For an entry of A's diagonal, what L's diagonal must exceed. A pivot is A's diagonal entry less
/// a sum of squares, so within a few roundings of that entry it cannot be told from zero. Test with
/// `>`, which also refuses the NaN that comes when an indefinite matrix overflows.
double least_root(double entry);
std::vector<double> least_roots(const State& problem);
/// The same test after a potrf. OpenBLAS takes a NaN or a rounding error for a good pivot. In a
/// tile that it has refused, what it leaves is not specified, so a NaN there says nothing.
bool is_lost(double root, double least, bool tile_is_refused);
/// Throws the error for a pivot that fails that test. `column` counts from 0.
[[noreturn]] void fail_at_pivot(const State& state, Index column);

// seq.cpp
void factorise_sequentially(State& state, kit::Run& run);

// order.cpp
/// What step `k` does to tile (`row`, `col`): an update if k < col, else its potrf or trsm.
struct Operation {
  Index row;
  Index col;
  Index k;
};
/// Visits every operation, in an order that suits a device which holds `capacity` tiles. Each tile
/// gets its updates in the order of their steps, so the result does not depend on the capacity.
void for_each_operation(Index tiles, Index capacity, const std::function<void(Operation)>& visit);

// tiled.cpp
/// `info` is for a potrf. With `gpus_alone`, no core gets the task.
void submit(Runtime& runtime, const Matrix<double>& a, const Value<int>& info, Operation operation,
            Priority priority, bool gpus_alone);
Index choose_tile(const State& state, const Machine& machine);
/// How many tiles, from the first, may be updated several at a time without changing a bit.
Index joinable_tiles(Index order, Index tile);
/// How many tiles one task updates, so that a triangle of `across` tiles a side makes about so many
/// tasks. It is a power of two.
Index tiles_in_block(Index across, Index tasks);
inline constexpr Index tallest_block = 8;  ///< In tiles.
void factorise_in_tiles(State& state, kit::Run& run);

// ranks.cpp
/// Collective. The first call makes the tiles.
dense::Part& own_part(const State& state, Runtime& runtime);
void factorise_on_ranks(State& state, kit::Run& run);

// residual.cpp
kit::Difference check_residual(const State& result, const State& problem);

}  // namespace tessera::apps::cholesky
