// A plain N-body program, before its port to Tessera. nbody_plain [BODIES [STEPS]]
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Body {
  double x, y, z, vx, vy, vz, mass;
};

constexpr double dt = 0.01;
constexpr double softening = 0.05;

void simulate(std::vector<Body>& bodies, long steps) {
  for (long step = 0; step < steps; ++step) {
    for (Body& a : bodies) {
      double ax = 0, ay = 0, az = 0;
      for (const Body& b : bodies) {
        const double dx = b.x - a.x, dy = b.y - a.y, dz = b.z - a.z;
        const double r = std::sqrt(dx * dx + dy * dy + dz * dz + softening * softening);
        const double pull = b.mass / (r * r * r);
        ax += pull * dx, ay += pull * dy, az += pull * dz;
      }
      a.vx += dt * ax, a.vy += dt * ay, a.vz += dt * az;
    }
    for (Body& a : bodies) a.x += dt * a.vx, a.y += dt * a.vy, a.z += dt * a.vz;
  }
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
