// The suite's two input files, the window, and the generated scan.
#include <fmt/core.h>

#include <array>
#include <arrays/noise.hpp>
#include <io/binary_file.hpp>
#include <io/numbers.hpp>
#include <io/reserve.hpp>
#include <numbers>
#include <tessera/error.hpp>

#include "mri_gridding.hpp"

namespace tessera::apps::mri_gridding {
namespace {

/// The suite's approximation of I0 is 1.3% too high at 28 and 47% at 32, and has a pole at 33.5.
constexpr float largest_beta = 32;
/// With weights up to 1e13 and 2^31 samples, sums of values up to this do not overflow.
constexpr double largest_value = 1e15;

struct Parameters {
  Index samples = 0;
  std::array<float, 3> scale{};
  std::array<int, 3> size{};
  float oversampling = 5;
  float width = 5;
  bool table = true;

  [[nodiscard]] float beta() const {
    const double ratio = width * (oversampling - 0.5) / oversampling;
    return static_cast<float>(std::numbers::pi * std::sqrt(4 * ratio * ratio - 0.8));
  }

  /// What is wrong with the window, if anything.
  [[nodiscard]] std::string fault() const {
    if (oversampling < 1 || width < 1) return "the oversampling and the width must be at least 1";
    if (beta() <= largest_beta) return {};
    return fmt::format("width {} and oversampling {} give beta = {:.3g}, and the limit is {}",
                       width, oversampling, beta(), largest_beta);
  }
};

/// The modified Bessel function I0, as the suite approximates it.
float bessel(float t) {
  const auto horner = [z = t * t](std::initializer_list<float> coefficients) {
    float sum = 0;
    for (const float coefficient : coefficients) sum = sum * z + coefficient;
    return sum;
  };
  return -horner({2.10580722890567e-23F, 3.80715242345326e-20F, 4.79440257548300e-17F,
                  4.35125971262668e-14F, 3.00931127112960e-11F, 1.60224679395361e-8F,
                  6.54858370096785e-6F, 2.02591084143397e-3F, 4.63076284721000e-1F,
                  7.54337328948189e1F, 8.30792541809429e3F, 5.71661130563785e5F,
                  2.16415572361227e7F, 3.56644482244025e8F, 1.44048298227235e9F}) /
         horner({1, -3.07646912682801e3F, 3.47626332405882e6F, -1.44048298227235e9F});
}

Window make_window(const Parameters& parameters) {
  const float cutoff = parameters.width * parameters.width / 4;
  const float entries = std::trunc(10000 * parameters.width);
  const auto at = [&](float share) { return bessel(parameters.beta() * std::sqrt(1 - share)); };
  Window window{};
  window.limit = static_cast<int>(std::ceil(cutoff));
  window.reach = static_cast<int>(std::sqrt(window.limit - 1));
  for (int squared = 0; squared < window.limit; ++squared) {
    const auto v = static_cast<float>(squared);
    // Of the suite's table only these two entries are ever read. It multiplies by the cutoff where
    // an interpolation would divide.
    const float entry = std::min(std::trunc(v * entries / cutoff), entries - 1);
    const float below = at(entry / entries);
    const float slope = at((entry + 1) / entries) - below;
    window.weights[squared] =
        parameters.table ? below + (v * entries - entry * cutoff) * slope * cutoff : at(v / cutoff);
  }
  return window;
}

/// A state whose arrays are still empty.
State plan(const kit::Settings& settings, const Parameters& parameters) {
  const auto& [size, scale] = std::pair(parameters.size, parameters.scale);
  settings.require_memory(
      static_cast<double>(parameters.samples) * (sizeof(Sample) + sizeof(Snapped)) +
          static_cast<double>(size[0]) * size[1] * size[2] * sizeof(Cell),
      fmt::format("a scan of {} samples with a grid of {} x {} x {}", parameters.samples, size[0],
                  size[1], size[2]));
  return {.geometry = {{size[0], size[1], size[2]},
                       {scale[0], scale[1], scale[2]},
                       make_window(parameters)},
          .tile = settings.integer_or("tile", 0)};
}

void make_grid(State& state) {
  const auto& size = state.geometry.size;
  const Index points = Index{size[0]} * size[1] * size[2];
  io::reserve_to_fill(state.grid, points);
  state.grid.resize(points);
}

Parameters read_parameters(const io::TextFile& file) {
  std::string_view rest = file.text();
  // Calls `read(numbers, key, index)` for each of the next line's `count` numbers.
  const auto line = [&](std::string_view key, int count, const auto& read) {
    std::string_view text;
    do {
      if (rest.empty()) file.fail(rest.begin(), fmt::format("{} is missing", key));
      text = io::take_line(rest);
    } while (io::Numbers(file, text).at_end());
    if (!text.starts_with(key) || !text.substr(key.size()).starts_with('='))
      file.fail(text.begin(), fmt::format("{}= should be here, not {}", key, io::excerpt(text)));
    io::Numbers numbers(file, text.substr(key.size() + 1));
    for (int index = 0; index < count; ++index) read(numbers, key, index);
    numbers.finish(key);
  };
  const auto whole = [&](std::string_view key, int count, int least, int most) {
    std::array<int, 3> values{};
    line(key, count, [&](io::Numbers& numbers, std::string_view what, int index) {
      values[index] = static_cast<int>(numbers.integer(what, least, most));
    });
    return values;
  };
  const auto positive = [&](std::string_view key, int count) {
    std::array<float, 3> values{};
    line(key, count, [&](io::Numbers& numbers, std::string_view what, int index) {
      values[index] = numbers.real<float>(what);
      if (values[index] <= 0) numbers.fail(fmt::format("{} must be above 0", what));
    });
    return values;
  };
  constexpr int any = std::numeric_limits<int>::max();
  Parameters parameters;
  parameters.samples = whole("aquisition.numsamples", 1, 1, any)[0];  // The suite's spelling.
  const auto largest_k = positive("aquisition.kmax", 3);
  const auto acquired = whole("aquisition.matrixSize", 3, 1, any);
  const auto reconstructed = whole("reconstruction.matrixSize", 3, 1, any);
  for (const int axis : {0, 1, 2})
    parameters.scale[axis] = acquired[axis] / (reconstructed[axis] * largest_k[axis]);
  parameters.size = whole("gridding.matrixSize", 3, 1, most_points_a_side);
  parameters.oversampling = positive("gridding.oversampling", 1)[0];
  parameters.width = positive("kernel.width", 1)[0];
  if (const std::string fault = parameters.fault(); !fault.empty())
    file.fail(rest.data() - 1, fault);
  parameters.table = whole("kernel.useLUT", 1, 0, 1)[0] == 1;
  io::Numbers(file, rest).finish("kernel.useLUT");
  return parameters;
}

}  // namespace

State load(const kit::Settings& settings) {
  const Parameters parameters = read_parameters(io::TextFile(settings.inputs[0]));
  io::BinaryFile file(settings.inputs[0] + samples_suffix);
  file.expect_rest(static_cast<double>(parameters.samples) * sizeof(Sample),
                   fmt::format("{} gives {} samples", settings.inputs[0], parameters.samples));
  State state = plan(settings, parameters);
  state.samples = file.array<Sample>(parameters.samples, "the samples");
  file.finish();
  for (const Sample& sample : state.samples) {
    const double value = (std::abs(double{sample.real}) + std::abs(sample.imaginary)) *
                         std::abs(sample.compensation);
    const bool placed = std::isfinite(double{sample.k[0]} + sample.k[1] + sample.k[2]);
    if (placed && value <= largest_value) continue;
    const Index index = &sample - state.samples.data();
    file.fail(index * sizeof(Sample),
              placed && std::isfinite(value)
                  ? fmt::format("sample {} times its weight is above {:.0e}", index, largest_value)
                  : fmt::format("sample {} has a number that is not finite", index));
  }
  make_grid(state);
  return state;
}

/// A radial scan of a ball: spokes from the centre in all directions, sampled at even steps, so
/// that the samples' density falls with the square of the radius.
State generate(const kit::Settings& settings) {
  const kit::Size size = settings.size("size");
  const Parameters parameters{.samples = settings.integer("samples"),
                              .scale = {1, 1, 1},
                              .size = {static_cast<int>(size.width), static_cast<int>(size.height),
                                       static_cast<int>(size.depth)},
                              .oversampling = static_cast<float>(settings.real("oversampling")),
                              .width = static_cast<float>(settings.real("width"))};
  if (const std::string fault = parameters.fault(); !fault.empty()) throw OptionError(fault);
  State state = plan(settings, parameters);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const Index steps = std::max({size.width, size.height, size.depth});
  const Index spokes = (parameters.samples + steps - 1) / steps;
  io::reserve_to_fill(state.samples, parameters.samples);
  for (Index spoke = 0; spoke < spokes; ++spoke) {
    const double z = 1 - (2 * static_cast<double>(spoke) + 1) / spokes;
    const double angle = 2 * std::numbers::pi * std::numbers::phi * static_cast<double>(spoke);
    const double x = std::sqrt(1 - z * z) * std::cos(angle);
    const double y = std::sqrt(1 - z * z) * std::sin(angle);
    for (Index step = 0; step < steps && std::ssize(state.samples) < parameters.samples; ++step) {
      const double radius = (static_cast<double>(step) + 0.5) / steps;
      const auto noisy = [&](double signal, int part) {
        return static_cast<float>(signal +
                                  0.01 * arrays::noise(seed, 2 * state.samples.size() + part));
      };
      const auto along = [&](double unit) { return static_cast<float>(radius * unit); };
      state.samples.push_back({noisy(1 / (1 + 100 * radius * radius), 0),
                               noisy(0, 1),
                               {along(x), along(y), along(z)},
                               static_cast<float>(radius * radius)});
    }
  }
  make_grid(state);
  return state;
}

}  // namespace tessera::apps::mri_gridding
