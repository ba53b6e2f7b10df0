// Particles that migrate from one cell to the next.
#include <cstdio>
#include <tessera/tessera.hpp>
#include <vector>
namespace ts = tessera;

struct Particle {
  double x;
  double speed;
};
using Particles = std::vector<Particle>;

// `leaving` is overwritten, so it starts empty.
void drift(Particles& cell, Particles& leaving, double edge) {
  for (Particle& particle : cell) {
    particle.x += particle.speed;
    if (particle.x >= edge) leaving.push_back(particle);
  }
  std::erase_if(cell, [&](const Particle& particle) { return particle.x >= edge; });
}

void arrive(const Particles& leaving, Particles& cell) {
  cell.insert(cell.end(), leaving.begin(), leaving.end());
}

int main() {
  ts::Runtime rt;
  auto left = rt.list<Particle>();
  auto right = rt.list<Particle>();
  auto leaving = rt.list<Particle>();
  *rt.acquire(ts::write(left)) = {{0, 0.25}, {0, 0.5}, {0.5, 0.5}};

  for (int step = 1; step <= 2; ++step) {
    rt.submit("drift", drift, ts::write(left), ts::overwrite(leaving), 1.0);
    rt.submit("arrive", arrive, ts::read(leaving), ts::write(right));
    std::printf("step %d: %zu left, %zu right\n", step, rt.get(left).size(), rt.get(right).size());
  }
}
