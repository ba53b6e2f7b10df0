// The plain variant: one column after another, on one core.
#include <cmath>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {

void factorise_sequentially(State& state, kit::Run& run) {
  const dense::View a = state.matrix.view();
  const Index n = state.order();
  const std::vector<double> least = least_roots(state);
  for (Index j = 0; j < n; ++j) {
    run.frame(j);
    for (Index k = 0; k < j; ++k) {
      const double factor = a(j, k);
      for (Index i = j; i < n; ++i) a(i, j) -= a(i, k) * factor;
    }
    const double root = a(j, j) = std::sqrt(a(j, j));
    if (!(root > least[j])) fail_at_pivot(state, j);
    for (Index i = j + 1; i < n; ++i) a(i, j) /= root;
    run.progress(static_cast<double>(j + 1), static_cast<double>(n));
  }
}

}  // namespace tessera::apps::cholesky
