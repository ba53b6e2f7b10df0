// C = A B, in double precision.
#pragma once

#include <dense/blas.hpp>
#include <dense/fill.hpp>
#include <dense/spread.hpp>
#include <kit/app.hpp>
#include <memory>
#include <optional>
#include <tessera/machine.hpp>

namespace tessera::apps::matmul {

/// The problem under `mpirun`. Its tiles are made once the ranks have agreed on their size.
struct Spread {
  dense::Fill fill_a{};
  dense::Fill fill_b{};
  bool is_gathered = false;  ///< Whether rank 0 is to get all of C.
  std::optional<dense::Part> a{};
  std::optional<dense::Part> b{};
  std::optional<dense::Part> c{};
};

struct State {
  Index3 size{};  ///< Rows and columns of C, and columns of A.
  std::shared_ptr<const dense::HostMatrix> a{};
  std::shared_ptr<const dense::HostMatrix> b{};
  dense::HostMatrix c{};
  Index3 tile{};  ///< Rows and columns of C, or zeros.
  /// Null with one rank. With several, `a` and `b` are null, and `c` is where rank 0 gathers C.
  std::shared_ptr<Spread> spread{};

  [[nodiscard]] Index depth() const { return size.z; }
  [[nodiscard]] double flops() const {
    return 2 * static_cast<double>(size.x * size.y) * static_cast<double>(depth());
  }
};

// app.cpp
kit::App app();
void require_no_overflow(std::span<const double> run, Index top, Index col);

// variants.cpp
void run_seq(State& state, kit::Run& run);
void run_omp(State& state, kit::Run& run);
void run_tiled(State& state, kit::Run& run);
void warm_up(const State& state, Runtime& runtime);
/// Rows, columns and depth.
Index3 choose_tile(const State& state, const Machine& machine);

// ranks.cpp
/// Collective. The first call makes the tiles.
void deal_out(const State& state, Runtime& runtime);
void multiply_on_ranks(State& state, kit::Run& run);

// opencl.cpp
/// C = A B + `keep` C. With a `keep` of 0, C is not read.
void multiply_on_opencl(OpenclContext& cl, dense::ConstView a, dense::ConstView b, dense::View c,
                        double keep);

}  // namespace tessera::apps::matmul
