// The methods `direct` and `cells`, on the pair helper. The app compiles this for cores, and its
// CUDA module compiles it with nvcc.
#pragma once

#include <nbody/parameters.hpp>
#include <tessera/pairs.hpp>

namespace tessera::apps::nbody {

template <class Real>
static void pair_rounds(Runtime& rt, std::span<Body<Real>> bodies, const Parameters& parameters,
                        Index first, Index count) {
  const auto gravity = parameters.gravity<Real>();
  const auto leapfrog = parameters.leapfrog<Real>(first);
  if (parameters.method == Method::direct) {
    step_pairs(rt, bodies, gravity, leapfrog, count, parameters.all_pairs());
  } else {
    step_pairs(rt, bodies, gravity, leapfrog, count, parameters.cells());
  }
}

}  // namespace tessera::apps::nbody
