// The files, the generated problem, and the app's description for the kit.
#include <fmt/core.h>

#include <arrays/noise.hpp>
#include <arrays/picture.hpp>
#include <io/binary_file.hpp>
#include <io/npy.hpp>
#include <io/pqr.hpp>
#include <io/reserve.hpp>
#include <numbers>
#include <parboil/ladder.hpp>
#include <parboil/tolerance.hpp>
#include <tessera/error.hpp>
#include <tessera/pair_math.hpp>

#include "cutcp.hpp"

namespace tessera::apps::cutcp {
namespace {

/// The output file counts the points of a plane in 32 bits.
constexpr Index most_points_a_side = 65535;
/// With no charge above this, no sum overflows.
constexpr float largest_charge = 1e20F;
/// Values near zero change by percents with the order of a sum, so none is judged by its own size.
constexpr parboil::Tolerance tolerance{.absolute = 1e-7, .of_largest = 1e-4};

/// Lays a lattice over the atoms. `name` says where they come from.
State make_state(const kit::Settings& settings, const std::vector<io::PqrAtom>& atoms,
                 const std::string& name) {
  if (std::ssize(atoms) > std::numeric_limits<std::int32_t>::max())
    throw Error(fmt::format("{}: there are more than 2147483647 atoms", name));
  State state{.tile = settings.integer_or("tile", 0)};
  Vec3<float> low;
  for (int axis = 0; const auto field : {&io::PqrAtom::x, &io::PqrAtom::y, &io::PqrAtom::z}) {
    const auto [least, most] = std::ranges::minmax(atoms, {}, field);
    low[axis] = least.*field - spacing;
    const float points = std::floor((most.*field + spacing - low[axis]) / spacing) + 1;
    if (points > most_points_a_side) {
      throw Error(fmt::format("{}: {} runs from {} to {}, which is more than {} lattice points",
                              name, "xyz"[axis], least.*field, most.*field, most_points_a_side));
    }
    state.size[axis++] = static_cast<Index>(points);
  }
  const Index3 size = state.size;
  settings.require_memory(
      4.0 * static_cast<double>(size.volume() + 8 * std::ssize(atoms)),
      fmt::format("a lattice of {} x {} x {} points for {}", size.x, size.y, size.z, name));
  io::reserve_to_fill(state.atoms, atoms.size());
  for (const io::PqrAtom& atom : atoms) {
    if (std::abs(atom.charge) > largest_charge) {
      throw Error(fmt::format("{}: atom {} has a charge of {}, and the limit is {}", name,
                              &atom - atoms.data() + 1, atom.charge, largest_charge));
    }
    if (atom.charge != 0)
      state.atoms.push_back({atom.x - low.x, atom.y - low.y, atom.z - low.z, atom.charge});
  }
  state.lattice.resize(size.volume());
  return state;
}

State load(const kit::Settings& settings) {
  const io::TextFile file(settings.inputs[0]);
  return make_state(settings, io::read_pqr(file), file.name());
}

/// A box of water at its usual density. Molecules lie near the points of a grid, turned at random.
State generate(const kit::Settings& settings) {
  constexpr double apart = 3.14;
  constexpr double bond = 0.96;
  const kit::Size size = settings.size("size");
  const Index3 box{size.width, size.height, size.depth};
  Index3 count;
  for (const int axis : {0, 1, 2}) count[axis] = std::max(std::lround(box[axis] / apart), 1L);
  settings.require_memory(40 * static_cast<double>(box.volume()), "a box of that size");

  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  std::uint64_t drawn = 0;
  const auto random = [&] { return arrays::noise(seed, drawn++); };
  const auto random_vector = [&] { return Vec3<double>{random(), random(), random()}; };
  std::vector<io::PqrAtom> atoms;
  const auto add = [&](Vec3<double> at, float charge) {
    // The lattice reaches a spacing beyond the atoms, so a side of 100 gives 202 points.
    const auto within = [&](int axis) {
      return static_cast<float>(std::clamp(at[axis], 0.0, box[axis] - 0.25));
    };
    atoms.push_back({within(0), within(1), within(2), charge, 1});
  };
  for (Index molecule = 0; molecule < count.volume(); ++molecule) {
    Vec3<double> oxygen = 0.8 * random_vector();
    for (Index rest = molecule; const int axis : {0, 1, 2}) {
      oxygen[axis] += (static_cast<double>(rest % count[axis]) + 0.5) * box[axis] / count[axis];
      rest /= count[axis];
    }
    add(oxygen, -0.834F);
    for (int hydrogen = 0; hydrogen < 2; ++hydrogen) {
      const Vec3<double> direction = random_vector();
      add(oxygen + bond / std::sqrt(dot(direction, direction, 1e-30)) * direction, 0.417F);
    }
  }
  return make_state(settings, atoms, "--size");
}

double sum_of_magnitudes(const State& state) {
  double sum = 0;
  for (const float value : state.lattice) sum += std::abs(value);
  return sum;
}

/// All that the suite's file has of the lattice.
std::vector<float> first_and_last_plane(const State& state) {
  const Index points = state.size.x * state.size.y;
  std::vector<float> planes(2 * points);
  std::copy_n(state.lattice.begin(), points, planes.begin());
  std::copy_n(state.lattice.end() - points, points, planes.begin() + points);
  return planes;
}

void save(const State& state, const kit::Write& write) {
  io::write_value(static_cast<float>(sum_of_magnitudes(state)), write);
  io::write_value(static_cast<std::uint32_t>(state.size.x * state.size.y), write);
  io::write_array(first_and_last_plane(state), write);
}

void save_npy(const State& state, const kit::Write& write) {
  io::write_npy(state.lattice, {state.size.z, state.size.y, state.size.x}, write);
}

kit::Difference compare(const State& result, const State& reference) {
  return parboil::first_difference("lattice", result.lattice, reference.lattice, tolerance);
}

kit::Difference reference(const State& result, const std::string& path) {
  io::BinaryFile file(path);
  const double expected_sum = file.finite_floats(1, "the sum of magnitudes").front();
  const Index points = file.value<std::uint32_t>("the points of a plane");
  if (const Index found = result.size.x * result.size.y; found != points)
    return fmt::format("a plane has {} points, and should have {}", found, points);
  const std::vector<float> planes = file.finite_floats(2 * points, "the two planes");
  file.finish();
  if (const double sum = sum_of_magnitudes(result);
      !(std::abs(sum - expected_sum) <= 0.0025 * expected_sum))
    return fmt::format("the sum of magnitudes is {}, and should be {}", sum, expected_sum);
  return parboil::first_difference("planes", first_and_last_plane(result), planes, tolerance);
}

/// About how many pairs of an atom and a point lie within the cutoff. Along a short side of the
/// lattice, a part of each sphere is outside.
double terms(const State& state) {
  double points = 4 * std::numbers::pi / 3 * std::pow(cutoff / spacing, 3);
  for (const int axis : {0, 1, 2}) {
    const double side = std::min(position(state.size[axis]) / cutoff, 1e6F);
    points *= side >= 1 ? 1 - 0.375 / side : 0.75 * side - 0.125 * side * side * side;
  }
  return points * static_cast<double>(state.atoms.size());
}

kit::Figures figures(const State& state, double seconds) {
  return {{"charges", std::ssize(state.atoms)},
          {"lattice", fmt::format("{}x{}x{}", state.size.x, state.size.y, state.size.z)},
          {"sum_of_magnitudes", sum_of_magnitudes(state)},
          {"terms_per_second", terms(state) / seconds}};
}

kit::Region extent(const State& state) { return {0, 0, state.size.x, state.size.y}; }

/// The middle plane.
visual::Image picture(const State& state, const kit::Window& window) {
  const Index3 size = state.size;
  const auto value = [&](Index x, Index y) {
    return state.lattice[(size.z / 2 * size.y + y) * size.x + x];
  };
  return arrays::picture(window, size.x, size.y, value, arrays::Scale::signs);
}

kit::Workload workload(const State& state) {
  return {.core_seconds = terms(state) / 6e9,
          .gpu_seconds = terms(state) / 1.5e12,
          .copied_bytes = static_cast<double>(4 * state.lattice.size() + 16 * state.atoms.size())};
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "cutcp",
      .summary = "The Coulomb potential of atoms on a lattice, with a cutoff",
      .collection = "parboil",
      .options = {{.name = "size",
                   .type = kit::Option::Type::size,
                   .help = "Sides of a generated box of water, in angstroms",
                   .preset = "40",
                   .most = 32000,
                   .dimensions = 3,
                   .without_input = true},
                  {.name = "seed",
                   .help = "Seed of a generated box",
                   .preset = "1",
                   .least = 0,
                   .without_input = true},
                  {.name = "tile",
                   .help =
                       "Rows and planes of a task, rounded up to a multiple of 8 (default: 8)"}},
      .sets = {{"tiny", {{"size", "18x6x5"}, {"tile", "8"}}},
               {"small", {{"size", "40"}}},
               {"large", {{"size", "100"}}}},
      .inputs = {"atoms, as PQR"},
      .load = load,
      .generate = generate,
      .variants = parboil::variants<State>(
          {.what_is_tuned = "Atoms sifted for small bricks of points, and no division",
           .tuned = run_tuned,
           .base = run_base,
           .omp = run_omp,
           .seq = run_seq,
           .warm_up = warm_up,
           .workload = workload}),
      .figures = figures,
      .compare = compare,
      .reference = reference,
      .formats = {{".*", save}, {".npy", save_npy}},
      .extent = extent,
      .picture = picture,
  });
}

}  // namespace tessera::apps::cutcp
