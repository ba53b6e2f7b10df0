// rebound-ORDER BODIES STEPS THETA: times Tessera's tree code on a Plummer sphere, then REBOUND's
// at the opening angle that gives the same error of the forces. Both use every core that is
// allowed. Prints the error, REBOUND's angle, and the seconds of each.
#include <fmt/core.h>

#include <chrono>
#include <nbody/cpu_tree.hpp>
#include <nbody/nbody.hpp>
#include <tessera/runtime.hpp>

extern "C" {
#define restrict __restrict__
#include <rebound.h>
#include <tree.h>
}

namespace {

using tessera::Index;
using Vector = tessera::Vec3<double>;
namespace nbody = tessera::apps::nbody;

constexpr double dt = 0.001;

class Timed final : public tessera::kit::Run {
 public:
  explicit Timed(tessera::Runtime& runtime) : runtime_(runtime) {}
  tessera::Runtime& runtime() override { return runtime_; }
  void progress(double /*done*/, double /*total*/) override {}

 private:
  tessera::Runtime& runtime_;
};

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Neighbours in space are neighbours in memory, which is REBOUND's best case.
nbody::Bodies in_tree_order(const nbody::Bodies& bodies) {
  std::vector<nbody::Key<double>> keys;
  for (std::uint32_t i = 0; i < bodies.size(); ++i) keys.push_back({bodies[i].position, i});
  std::vector<std::uint32_t> counts(nbody::nodes_for(std::ssize(bodies)));
  nbody::CpuTree<double>::partition(keys, counts.data(), [](const auto& part) { part(); });
  nbody::Bodies sorted;
  for (const auto& key : keys) sorted.push_back(bodies[key.body]);
  return sorted;
}

/// The exact accelerations of a few hundred bodies.
class Sample {
 public:
  explicit Sample(const nbody::Bodies& bodies) {
    for (std::size_t i = 0; i < bodies.size(); i += (bodies.size() / 500) | 1U) {
      Vector sum;
      for (const auto& other : bodies) {
        const Vector d = other.position - bodies[i].position;
        const double square = d.x * d.x + d.y * d.y + d.z * d.z;
        if (square > 0) sum += other.mass / (square * std::sqrt(square)) * d;
      }
      exact_.emplace_back(i, sum);
    }
  }

  /// The root mean square of the relative errors.
  double error(const auto& acceleration_of) const {
    double sum = 0;
    for (const auto& [body, exact] : exact_) {
      const Vector miss = acceleration_of(body) - exact;
      sum += dot(miss, miss) / dot(exact, exact);
    }
    return std::sqrt(sum / static_cast<double>(exact_.size()));
  }

 private:
  std::vector<std::pair<std::size_t, Vector>> exact_;
};

/// The widest angle at which REBOUND's error is no larger.
double matching_angle(reb_simulation* simulation, const Sample& sample, double error) {
  reb_tree_construct(simulation);
  reb_tree_calculate_gravity_data(simulation);
  double low = 0.05;
  double high = 1.5;
  while (high - low > 0.002) {
    const double angle = (low + high) / 2;
    simulation->opening_angle2 = angle * angle;
    const double found = sample.error([&](std::size_t i) {
      reb_particle& body = simulation->particles[i];
      body.ax = body.ay = body.az = 0;
      reb_tree_calculate_acceleration_for_particle(simulation, static_cast<int>(i),
                                                   {body.x, body.y, body.z, 0, 0, 0});
      return Vector{body.ax, body.ay, body.az};
    });
    (found > error ? high : low) = angle;
  }
  reb_tree_delete(simulation);
  return high;  // The doubt goes to REBOUND.
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    fmt::print(stderr, "usage: {} BODIES STEPS THETA\n", argv[0]);
    return 2;
  }
  const nbody::Bodies bodies = in_tree_order(nbody::plummer(std::stol(argv[1]), 1));
  const nbody::Parameters parameters{.method = nbody::Method::tree,
                                     .steps = std::stol(argv[2]),
                                     .dt = dt,
                                     .theta = std::stod(argv[3])};
  const Sample sample(bodies);
  double error = 0;
  double ours = 0;
  {
    tessera::Runtime runtime({.devices = "none"});
    Timed run(runtime);
    // From rest, one very short step leaves dt times the acceleration as the velocity.
    nbody::State probe = nbody::make_state(parameters, bodies);
    probe.parameters.steps = 1;
    probe.parameters.dt = 1e-12;
    for (auto& body : probe.bodies) body.velocity = {};
    nbody::run_tiled(probe, run);
    error = sample.error([&](std::size_t i) { return 1e12 * probe.bodies[i].velocity; });
    nbody::State state = nbody::make_state(parameters, bodies);
    ours = seconds_of([&] { nbody::run_tiled(state, run); });
  }

  reb_simulation* simulation = reb_simulation_create();
  reb_simulation_set_integrator(simulation, "leapfrog");
  simulation->gravity = reb_simulation::REB_GRAVITY_TREE;
  simulation->root_size = 64;
  simulation->dt = dt;
  for (const auto& [mass, at, velocity] : bodies) {
    reb_particle body{};
    body.m = mass, body.x = at.x, body.y = at.y, body.z = at.z;
    body.vx = velocity.x, body.vy = velocity.y, body.vz = velocity.z;
    reb_simulation_add(simulation, body);
  }
  const double angle = matching_angle(simulation, sample, error);
  simulation->opening_angle2 = angle * angle;
  const double theirs = seconds_of([&] { reb_simulation_steps(simulation, parameters.steps); });
  reb_simulation_free(simulation);
  fmt::print("{:.2e} {:.3f} {:.6f} {:.6f}\n", error, angle, ours, theirs);
}
