// A matrix from a rule for its elements.
#pragma once

#include <dense/host_matrix.hpp>
#include <functional>
#include <span>

namespace tessera::dense {

/// Writes the elements of a column from row `top` on. Any threads may call it at once.
using Fill = std::function<void(std::span<double> run, Index top, Index col)>;

inline HostMatrix filled(Index rows, Index cols, const Fill& fill) {
  HostMatrix matrix(rows, cols);
  const View a = matrix.view();
  for_each_column(rows, cols,
                  [&](Index col) { fill({&a(0, col), static_cast<std::size_t>(rows)}, 0, col); });
  return matrix;
}

}  // namespace tessera::dense
