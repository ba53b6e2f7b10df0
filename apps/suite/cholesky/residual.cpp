// Checks L against A in time proportional to their size, with Freivalds's test: for a random x,
// L Lᵀ x equals A x only if L Lᵀ equals A.
//
// Rounding changes element (i, j) of L Lᵀ in proportion to sqrt(a(i,i) a(j,j)), so differences are
// measured against that. A badly scaled matrix then neither fails nor hides a fault.
#include <fmt/format.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <cmath>
#include <limits>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

using dense::ConstView;
using Column = std::vector<double>;

/// The residual that is allowed, in units of the order times the machine's epsilon. Correct factors
/// stay near or below 1.
constexpr double tolerance = 16;

/// A x, from the lower triangle of A.
Column symmetric_product(ConstView a, const Column& x) {
  Column y(x.size());
  for (Index j = 0; j < a.cols(); ++j) {
    double sum = a(j, j) * x[j];
    for (Index i = j + 1; i < a.rows(); ++i) {
      y[i] += a(i, j) * x[j];
      sum += a(i, j) * x[i];
    }
    y[j] += sum;
  }
  return y;
}

/// L Lᵀ x.
Column factored_product(ConstView l, const Column& x) {
  Column y(x.size());
  for (Index j = 0; j < l.cols(); ++j) {
    double sum = 0;
    for (Index i = j; i < l.rows(); ++i) sum += l(i, j) * x[i];
    for (Index i = j; i < l.rows(); ++i) y[i] += l(i, j) * sum;
  }
  return y;
}

/// The element of one column of L Lᵀ that is furthest from A's.
std::string worst_element(ConstView l, ConstView a, Index col) {
  Column product(a.rows());
  for (Index k = 0; k <= col; ++k) {
    for (Index i = k; i < a.rows(); ++i) product[i] += l(i, k) * l(col, k);
  }
  const auto wanted = [&](Index i) { return a(std::max(i, col), std::min(i, col)); };
  const auto error = [&](Index i) { return std::abs(product[i] - wanted(i)) / std::sqrt(a(i, i)); };
  Index worst = col;
  for (Index i = 0; i < a.rows() && !std::isnan(error(worst)); ++i) {
    if (std::isnan(error(i)) || error(i) > error(worst)) worst = i;
  }
  return fmt::format("L L^T first differs from A in column {}: row {} has {} where A has {}",
                     col + 1, worst + 1, product[worst], wanted(worst));
}

}  // namespace

kit::Difference check_residual(const State& result, const State& problem) {
  const ConstView l = result.matrix.view();
  const ConstView a = problem.matrix.view();
  const Index n = problem.order();
  Column x(n);
  for (Index i = 0; i < n; ++i) {
    // From 1 to 2 in magnitude, so that no column of L goes unweighted.
    const double random = arrays::noise(0x5eed, i);
    x[i] = (random + std::copysign(1.0, random)) / std::sqrt(a(i, i));
  }
  const Column wanted = symmetric_product(a, x);
  const Column found = factored_product(l, x);
  const double limit = tolerance * static_cast<double>(n) * std::numeric_limits<double>::epsilon();
  for (Index i = 0; i < n; ++i) {
    if (std::abs(found[i] - wanted[i]) <= limit * std::sqrt(a(i, i))) continue;
    return worst_element(l, a, i);
  }
  return std::nullopt;
}

}  // namespace tessera::apps::cholesky
