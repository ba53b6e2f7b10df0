// The files, the generated problem, and the app's description for the kit.
#include <fmt/core.h>

#include <algorithm>
#include <arrays/folded.hpp>
#include <arrays/noise.hpp>
#include <io/binary_file.hpp>
#include <parboil/ladder.hpp>
#include <parboil/tolerance.hpp>
#include <tessera/error.hpp>

#include "formula.hpp"
#include "mri_q.hpp"

namespace tessera::apps::mri_q {
namespace {

constexpr parboil::Tolerance tolerance{.of_largest = 1e-4, .relative = 0.002};

/// A state whose arrays are still empty.
State plan(const kit::Settings& settings, Index samples, Index voxels) {
  settings.require_memory(static_cast<double>(36 * samples + 20 * voxels),
                          fmt::format("a scan of {} samples and {} voxels", samples, voxels));
  const Index limit = settings.integer_or("first", samples);
  return {.samples = samples,
          .voxels = voxels,
          .used_samples = std::min(limit, samples),
          .tile = settings.integer_or("tile", 0)};
}

/// Refuses numbers from which single precision would make nonsense.
void check_range(const State& state, const std::string& name) {
  const auto largest = [](const float* values, Index count) {
    double most = 0;
    for (Index i = 0; i < count; ++i) most = std::max<double>(most, std::abs(values[i]));
    return most;
  };
  double phase = 0;
  for (const int axis : {0, 1, 2}) {
    const double position = largest(&state.positions[axis * state.voxels], state.voxels);
    if (position > 1e30) throw Error(fmt::format("{}: a voxel lies at {:.3g}", name, position));
    phase += largest(&state.k[axis * state.samples], state.used_samples) * position;
  }
  if (phase > most_turns) {
    throw Error(fmt::format("{}: k . r may reach {:.3g} turns, and single precision holds {:.0f}",
                            name, phase, most_turns));
  }
  double sum = 0;
  for (Index i = 0; i < state.used_samples; ++i)
    sum += std::pow(state.phi[i], 2) + std::pow(state.phi[state.samples + i], 2);
  if (sum > 1e38)
    throw Error(fmt::format("{}: |phi|^2 adds up to {:.3g}, too much for a float", name, sum));
}

State load(const kit::Settings& settings) {
  io::BinaryFile file(settings.inputs[0]);
  const auto count = [&](const char* what) -> Index {
    const auto value = file.value<std::int32_t>(what);
    if (value >= 1) return value;
    file.fail(file.position() - 4, fmt::format("{} must be at least 1, not {}", what, value));
  };
  const Index samples = count("the number of samples");
  const Index voxels = count("the number of voxels");
  file.expect_rest(static_cast<double>(20 * samples + 12 * voxels),
                   fmt::format("its header gives {} samples and {} voxels", samples, voxels));
  State state = plan(settings, samples, voxels);
  state.k = file.finite_floats(3 * samples, "the samples' k");
  state.positions = file.finite_floats(3 * voxels, "the voxels' positions");
  state.phi = file.finite_floats(2 * samples, "the samples' phi");
  file.finish();
  check_range(state, file.name());
  state.q.resize(2 * voxels);
  return state;
}

/// Voxels fill the unit cube, and the samples wind outwards to the finest detail that those hold.
State generate(const kit::Settings& settings) {
  const kit::Size size = settings.size("size");
  const Index3 sides{size.width, size.height, size.depth};
  if (sides.volume() > std::numeric_limits<std::int32_t>::max())
    throw OptionError("--size gives more than 2147483647 voxels");
  State state = plan(settings, settings.integer("samples"), sides.volume());
  state.positions.resize(3 * state.voxels);
  state.q.resize(2 * state.voxels);
  for (Index voxel = 0; voxel < state.voxels; ++voxel) {
    for (Index rest = voxel; const int axis : {0, 1, 2}) {
      const Index from_centre = rest % sides[axis] - sides[axis] / 2;
      state.positions[axis * state.voxels + voxel] = static_cast<float>(from_centre) / sides[axis];
      rest /= sides[axis];
    }
  }
  const Index row = state.samples;
  state.k.resize(3 * row);
  state.phi.resize(2 * row);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  for (Index i = 0; i < row; ++i) {
    const double radius = 0.5 * std::sqrt(static_cast<double>(i) / row);
    const double angle = two_pi * 24 * radius;
    state.k[i] = radius * sides.x * std::cos(angle);
    state.k[row + i] = radius * sides.y * std::sin(angle);
    state.k[2 * row + i] = radius * sides.z * arrays::noise(seed, 3 * i);
    state.phi[i] = 0.35 + 0.03 * arrays::noise(seed, 3 * i + 1);
    state.phi[row + i] = 0.44 + 0.03 * arrays::noise(seed, 3 * i + 2);
  }
  return state;
}

void save(const State& state, const kit::Write& write) {
  io::write_value(static_cast<std::uint32_t>(state.voxels), write);
  io::write_array(state.q, write);
}

kit::Difference compare(const State& result, const State& reference) {
  return parboil::first_difference("Q", result.q, reference.q, tolerance);
}

kit::Difference reference(const State& result, const std::string& path) {
  io::BinaryFile file(path);
  const Index voxels = file.value<std::uint32_t>("the number of voxels");
  if (voxels != result.voxels)
    return fmt::format("there are {} voxels, and should be {}", result.voxels, voxels);
  const std::vector<float> expected = file.finite_floats(2 * voxels, "Q");
  file.finish();
  return parboil::first_difference("Q", result.q, expected, tolerance);
}

double terms(const State& state) { return static_cast<double>(state.used_samples * state.voxels); }

double modulus(const State& state, Index voxel) {
  return std::hypot<double>(state.q[voxel], state.q[state.voxels + voxel]);
}

kit::Figures figures(const State& state, double seconds) {
  double largest = 0;
  for (Index voxel = 0; voxel < state.voxels; ++voxel)
    largest = std::max(largest, modulus(state, voxel));
  return {{"samples", state.used_samples},
          {"voxels", state.voxels},
          {"largest", largest},
          {"terms_per_second", terms(state) / seconds}};
}

/// A file does not say what shape its voxels have, so they are folded into a square, row by row.
kit::Region extent(const State& state) { return arrays::folded_extent(state.voxels); }

visual::Image picture(const State& state, const kit::Window& window) {
  return arrays::folded_picture(window, state.voxels,
                                [&](Index voxel) { return std::log1p(modulus(state, voxel)); });
}

kit::Workload workload(const State& state) {
  return {.core_seconds = terms(state) / 4e9,
          .gpu_seconds = terms(state) / 2e12,
          .copied_bytes = static_cast<double>(20 * state.voxels + 16 * state.used_samples)};
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "mri-q",
      .summary = "The matrix Q of an MRI scan, a Fourier sum for each voxel",
      .collection = "parboil",
      .options = {{.name = "size",
                   .type = kit::Option::Type::size,
                   .help = "Voxels of a generated scan",
                   .preset = "32",
                   .most = 1 << 20,
                   .dimensions = 3,
                   .without_input = true},
                  {.name = "samples",
                   .help = "Samples of a generated scan",
                   .preset = "3072",
                   .without_input = true},
                  {.name = "seed",
                   .help = "Seed of a generated scan",
                   .preset = "1",
                   .least = 0,
                   .without_input = true},
                  {.name = "first", .help = "Use at most so many samples (default: all)"},
                  {.name = "tile", .help = "Voxels of a task (default: by the samples)"}},
      .parameters = {"first"},
      .sets = {{"tiny", {{"size", "11x9x7"}, {"samples", "101"}, {"tile", "150"}}},
               {"small", {{"size", "32"}, {"samples", "3072"}}},
               {"large", {{"size", "64"}, {"samples", "2048"}}}},
      .inputs = {"samples and voxels, in Parboil's binary format"},
      .load = load,
      .generate = generate,
      .variants = parboil::variants<State>(
          {.what_is_tuned = "Phases in turns, and polynomials in place of the library's sines",
           .tuned = run_tuned,
           .base = run_base,
           .omp = run_omp,
           .seq = run_seq,
           .warm_up = warm_up,
           .workload = workload}),
      .figures = figures,
      .compare = compare,
      .reference = reference,
      .formats = {{".*", save}},
      .extent = extent,
      .picture = picture,
  });
}

}  // namespace tessera::apps::mri_q
