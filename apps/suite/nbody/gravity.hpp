// The physics that every variant shares, for cores and GPUs: Newton's law with G = 1, and leapfrog.
#pragma once

#include <span>
#include <tessera/pair_math.hpp>

namespace tessera::apps::nbody {

template <class Real>
struct Body {
  Real mass = 0;
  Vec3<Real> position;
  Vec3<Real> velocity;
};

/// The accelerations that two bodies give each other.
template <class Real>
struct Gravity {
  Real softening_squared = 0;

  TESSERA_HOST_DEVICE void operator()(const Body<Real>& a, const Body<Real>& b, Vec3<Real>& on_a,
                                      Vec3<Real>& on_b) const {
    const Vec3<Real> d = b.position - a.position;
    const Real inverse = inverse_sqrt(dot(d, d, softening_squared));
    const Real cube = inverse * inverse * inverse;
    on_a = fma(b.mass * cube, d, on_a);
    on_b = fma(-a.mass * cube, d, on_b);
  }

#ifndef __CUDACC__  // The CUDA module has no use for it, and is not linked with it.
  /// The same for two tiles, or for each pair of one, tuned for cores.
  void tiles(std::span<const Body<Real>> a, std::span<const Body<Real>> b,
             std::span<Vec3<Real>> on_a, std::span<Vec3<Real>> on_b) const;
#endif
};

/// The depth of the potential that two bodies give each other, above its value at a cutoff.
struct Potential {
  double softening_squared = 0;
  double at_cutoff = 0;

  TESSERA_HOST_DEVICE void operator()(const Body<double>& a, const Body<double>& b, double& on_a,
                                      double& on_b) const {
    const Vec3<double> d = b.position - a.position;
    const double depth = inverse_sqrt(dot(d, d, softening_squared)) - at_cutoff;
    on_a = std::fma(b.mass, depth, on_a);
    on_b = std::fma(a.mass, depth, on_b);
  }
};

/// Kick, drift, kick. A run of n steps has n + 1 rounds of forces: each round's kicks end one step
/// and begin the next.
template <class Real>
struct Leapfrog {
  Real dt = 0;
  Index steps = 0;
  Index first_round = 0;  ///< Added to `round`.

  TESSERA_HOST_DEVICE void operator()(Body<Real>& body, const Vec3<Real>& acceleration,
                                      Index round) const {
    round += first_round;
    const Real kick = round == 0 || round == steps ? dt / 2 : dt;
    body.velocity = fma(kick, acceleration, body.velocity);
    if (round < steps) body.position = fma(dt, body.velocity, body.position);
  }
};

}  // namespace tessera::apps::nbody
