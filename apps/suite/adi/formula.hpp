// The arithmetic of a Peaceman-Rachford step, on one cell of one line.
//
// Half a step spreads heat explicitly along one axis, and then solves along the other
//   -h x[i-1] + (1 + 2h) x[i] - h x[i+1] = g[i]
// by the Thomas algorithm: `eliminate` from the first cell on, then `substitute` from the last.
#pragma once

#include <tessera/geometry.hpp>

namespace tessera::apps::adi {

/// What elimination leaves of a cell's equation. It is the same for every line.
struct Pivot {
  double inverse = 0;
  double carry = 0;  ///< How much of the neighbour's value passes to this cell, in either sweep.
};

/// Before the first cell lies the boundary, whose pivot is `Pivot{}`.
inline Pivot next_pivot(Pivot before, double h) {
  const double inverse = 1 / (1 + 2 * h - h * before.carry);
  return {inverse, h * inverse};
}

TESSERA_HOST_DEVICE inline double spread(double before, double here, double after, double h) {
  return here + h * ((before - here) + (after - here));
}

TESSERA_HOST_DEVICE inline double eliminate(double g, double before, Pivot pivot) {
  return g * pivot.inverse + pivot.carry * before;
}

TESSERA_HOST_DEVICE inline double substitute(double eliminated, double after, Pivot pivot) {
  return eliminated + pivot.carry * after;
}

}  // namespace tessera::apps::adi
