// An N-body program on Tessera's pair helper. Its arguments are the numbers of bodies and steps.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <tessera/pairs.hpp>
#include <vector>

namespace ts = tessera;

struct Body {
  double x, y, z, vx, vy, vz, mass;
};

constexpr double dt = 0.01;
constexpr double softening = 0.05;

using Sum = ts::Vec3<double>;

struct Gravity {
  TESSERA_HOST_DEVICE void operator()(const Body& a, const Body& b, Sum& on_a, Sum& on_b) const {
    const Sum d{b.x - a.x, b.y - a.y, b.z - a.z};
    const double inverse = ts::inverse_sqrt(ts::dot(d, d, softening * softening));
    const double cube = inverse * inverse * inverse;
    on_a = ts::fma(b.mass * cube, d, on_a);
    on_b = ts::fma(-a.mass * cube, d, on_b);
  }
};

struct Move {
  TESSERA_HOST_DEVICE void operator()(Body& a, const Sum& pull) const {
    a.vx += dt * pull.x, a.vy += dt * pull.y, a.vz += dt * pull.z;
    a.x += dt * a.vx, a.y += dt * a.vy, a.z += dt * a.vz;
  }
};

void simulate(std::vector<Body>& bodies, long steps) {
  ts::Runtime rt;
  ts::step_pairs(rt, bodies, Gravity{}, Move{}, steps);
}

int main(int argc, char** argv) {
  const long count = argc > 1 ? std::atol(argv[1]) : 300;
  const long steps = argc > 2 ? std::atol(argv[2]) : 10;
  std::vector<Body> bodies(count);
  for (long i = 0; i < count; ++i) {  // A cloud at rest.
    bodies[i] = {std::sin(1.1 * i), std::sin(2.3 * i), std::sin(3.7 * i), 0, 0, 0, 1.0 / count};
  }

  simulate(bodies, steps);

  double energy = 0;
  for (const Body& a : bodies) energy += a.mass * (a.vx * a.vx + a.vy * a.vy + a.vz * a.vz) / 2;
  std::printf("kinetic energy after %ld steps: %.9f\n", steps, energy);
}
