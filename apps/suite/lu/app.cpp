// Describes the app to the kit, and has the plain variant and the check.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <factorisations/strips.hpp>
#include <limits>
#include <numeric>

#include "cores.hpp"
#include "lu.hpp"

namespace tessera::apps::lu {
namespace {

using factorisations::Method;

void factorise_sequentially(State& state, kit::Run& run) {
  const View a = state.matrix.view();
  state.pivots.resize(state.depth());
  for (Index k = 0; k < state.depth(); ++k) {
    run.progress(static_cast<double>(k), static_cast<double>(state.depth()));
    Index pivot = k;
    for (Index i = k + 1; i < a.rows(); ++i) {
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    }
    state.pivots[k] = pivot + 1;
    for (Index j = 0; j < a.cols(); ++j) std::swap(a(k, j), a(pivot, j));
    divide({&a(k, k) + 1, &a(0, k) + a.rows()}, a(k, k));
    for (Index j = k + 1; j < a.cols(); ++j) {
      const double above = a(k, j);
      for (Index i = k + 1; i < a.rows(); ++i) a(i, j) -= a(i, k) * above;
    }
  }
}

kit::Figures figures(const State& result, double seconds) {
  const bool is_square = result.rows == result.cols;
  kit::Figures figures = factorisations::common_figures(
      Method::lu, result, seconds, is_square ? "log_abs_det" : "log_abs_diagonal",
      is_square ? "the matrix is singular" : "the matrix's first columns are dependent");
  if (!is_square) return figures;
  std::int64_t sign = 1;
  for (Index i = 0; i < result.depth(); ++i) {
    const double entry = factorisations::diagonal_entry(result, i);
    if (entry == 0) sign = 0;
    if ((entry < 0) != (result.pivots[i] != i + 1)) sign = -sign;
  }
  figures.insert(figures.end() - 1, {"sign_of_det", sign});
  return figures;
}

dense::HostMatrix chosen_output(const State& result) {
  const ConstView a = result.matrix.view();
  if (result.output == "u") return factorisations::upper_factor(result);
  if (result.output == "l") {
    return dense::filled(a.rows(), result.depth(),
                         [&](std::span<double> run, Index /*top*/, Index col) {
                           std::copy(&a(col, col), &a(0, col) + a.rows(), &run[col]);
                           run[col] = 1;
                         });
  }
  const bool is_pivots = result.output == "pivots";
  return dense::filled(is_pivots ? result.depth() : a.rows(), 1,
                       [&](std::span<double> run, Index /*top*/, Index /*col*/) {
                         if (is_pivots) return void(std::ranges::copy(result.pivots, run.begin()));
                         std::iota(run.begin(), run.end(), 1);
                         for (Index i = 0; i < result.depth(); ++i)
                           std::swap(run[i], run[result.pivots[i] - 1]);
                       });
}

/// Partial pivoting keeps every element of L within 1, but for a rounding.
kit::Difference check_pivots(const State& result) {
  constexpr double greatest = 1 + 4 * std::numeric_limits<double>::epsilon();
  const ConstView a = result.matrix.view();
  for (Index k = 0; k < result.depth(); ++k) {
    if (result.pivots[k] <= k || result.pivots[k] > a.rows())
      return fmt::format("the pivot of column {} is in row {}", k + 1, result.pivots[k]);
    for (Index i = k + 1; i < a.rows(); ++i) {
      if (std::abs(a(i, k)) > greatest)
        return fmt::format("the pivot of column {} was not its greatest: L({}, {}) is {}", k + 1,
                           i + 1, k + 1, a(i, k));
    }
  }
  return std::nullopt;
}

/// The most by which a column of U exceeds its column of A.
double growth(ConstView factors, ConstView a) {
  const auto greatest = [](ConstView matrix, Index col, Index rows) {
    return std::abs(std::ranges::max(std::span(&matrix(0, col), rows), {},
                                     [](double x) { return std::abs(x); }));
  };
  double most = 0;
  for (Index j = 0; j < a.cols(); ++j)  // A column of zeros gives a NaN, which never wins.
    most =
        std::max(most, greatest(factors, j, std::min(j + 1, a.rows())) / greatest(a, j, a.rows()));
  return most;
}

}  // namespace

kit::Difference check_residual(const State& result, const State& problem) {
  if (kit::Difference difference = check_pivots(result)) return difference;
  const ConstView factors = result.matrix.view();
  const factorisations::Probe probe(problem.matrix.view());
  const std::vector<double> ux = probe.through_upper(factors);
  std::vector<double> y = factorisations::times(dense::columns(factors, 0, result.depth()),
                                                factorisations::Entries::strictly_lower, ux);
  for (Index i = result.depth() - 1; i >= 0; --i) {
    y[i] += ux[i];
    std::swap(y[i], y[result.pivots[i] - 1]);
  }
  const kit::Difference difference = probe.judge(y, "P A - L U");
  if (!difference) return std::nullopt;
  return fmt::format(
      "{}. Elements grew {:.3g} times, and partial pivoting loses accuracy in proportion",
      *difference, growth(factors, problem.matrix.view()));
}

kit::App app() {
  kit::AppOf<State> app = factorisations::common_app({"packed", "l", "u", "permutation", "pivots"});
  app.name = "lu";
  app.summary = "LU factorisation with partial pivoting";
  app.variants = {factorisations::tiled_variant(Method::lu, factorise_in_strips),
                  {.name = "seq",
                   .summary = "Gaussian elimination in plain loops",
                   .run = factorise_sequentially,
                   .plain = true},
                  factorisations::lapack_variant(Method::lu),
                  factorisations::cusolver_variant(Method::lu)};
  app.figures = figures;
  app.residual = check_residual;
  app.formats = factorisations::formats(chosen_output);
  return kit::make_app(app);
}

}  // namespace tessera::apps::lu
