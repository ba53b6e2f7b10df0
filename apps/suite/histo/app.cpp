#include <fmt/core.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <arrays/picture.hpp>
#include <cmath>
#include <histo/histo.hpp>
#include <io/binary_file.hpp>
#include <numbers>
#include <numeric>
#include <parboil/ladder.hpp>
#include <tessera/error.hpp>

namespace tessera::apps::histo {
namespace {

constexpr double most_values = 4294967295;  // So that a `Count` cannot overflow.
constexpr double most_bins = 1 << 30;       // So that a BMP file can give its length.

double area(const kit::Size& size) {
  return static_cast<double>(size.width) * static_cast<double>(size.height);
}

/// Why there can be no such problem, if so.
std::optional<std::string> fault_of(const kit::Size& image, const kit::Size& histogram) {
  const auto beyond = [](const char* what, const kit::Size& size, double most) {
    return fmt::format("the {} is {} x {}, and must have from 1 to {:.0f} elements", what,
                       size.width, size.height, most);
  };
  if (area(image) < 1 || area(image) > most_values) return beyond("image", image, most_values);
  if (area(histogram) < 1 || area(histogram) > most_bins)
    return beyond("histogram", histogram, most_bins);
  return std::nullopt;
}

/// With no values yet.
State make_state(const kit::Settings& settings, const kit::Size& image,
                 const kit::Size& histogram) {
  settings.require_memory(4 * area(image) + 3 * area(histogram), "this image and its histogram");
  const Index periods = (histogram.width * histogram.height - 1) / State::period + 1;
  return {.width = histogram.width,
          .height = histogram.height,
          .bins = std::vector<Bin>(periods * State::period),
          .repeats = settings.integer("repeats"),
          .tile = settings.integer_or("tile", 0)};
}

State load(const kit::Settings& settings) {
  io::BinaryFile file(settings.inputs.front());
  const std::vector<std::uint32_t> header = file.array<std::uint32_t>(4, "the header");
  const kit::Size image{header[0], header[1]};
  const kit::Size histogram{header[2], header[3]};
  if (const auto fault = fault_of(image, histogram)) file.fail(0, *fault);
  file.expect_rest(4 * area(image),
                   fmt::format("its header gives {} x {} values", image.width, image.height));
  std::vector<std::uint32_t> values =
      file.array<std::uint32_t>(image.width * image.height, "the values");
  file.finish();
  const Index bins = histogram.width * histogram.height;
  const Index bad =
      std::ranges::find_if(values, [&](Index value) { return value >= bins; }) - values.begin();
  if (bad < std::ssize(values)) {
    file.fail(4 * (header.size() + bad),
              fmt::format("value {} is {}, but the histogram has {} bins", bad, values[bad], bins));
  }
  State state = make_state(settings, image, histogram);
  state.values = std::move(values);
  return state;
}

/// A bell like that of the suite's image: at 256 x 4096 bins, it is 28 wide and 24 high.
State generate(const kit::Settings& settings) {
  const kit::Size image = settings.size("size");
  const kit::Size histogram = settings.size("bins");
  if (const auto fault = fault_of(image, histogram)) throw OptionError(*fault);
  State state = make_state(settings, image, histogram);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const auto place = [](double normal, Index count, double mean, double deviation) {
    const auto side = static_cast<double>(count);
    return static_cast<Index>(
        std::clamp(side * mean + normal * std::max(side * deviation, 1.0), 0.0, side - 1));
  };
  state.values.resize(image.width * image.height);
  for (std::size_t i = 0; i < state.values.size(); ++i) {
    // Two normal numbers, by Box and Muller's method.
    const double radius = std::sqrt(-2 * std::log(0.5 - 0.5 * arrays::noise(seed, 2 * i)));
    const double angle = std::numbers::pi * arrays::noise(seed, 2 * i + 1);
    state.values[i] = static_cast<std::uint32_t>(
        place(radius * std::cos(angle), state.width, 0.5, 28.0 / 256) +
        place(radius * std::sin(angle), state.height, 15.0 / 32, 24.0 / 4096) * state.width);
  }
  return state;
}

double counted(const State& state) {
  return static_cast<double>(state.values.size()) * static_cast<double>(state.repeats);
}

kit::Figures figures(const State& state, double seconds) {
  const std::span<const Bin> bins = state.histogram();
  return {{"sum", std::accumulate(bins.begin(), bins.end(), std::int64_t{0})},
          {"used_bins", std::ssize(bins) - std::ranges::count(bins, 0)},
          {"full_bins", std::ranges::count(bins, full)},
          {"values_per_second", counted(state) / seconds}};
}

kit::Workload workload(const State& state) {
  const auto repeats = static_cast<double>(state.repeats);
  const auto values = static_cast<double>(state.values.size());
  const auto bins = static_cast<double>(state.bins.size());
  return {.core_seconds = counted(state) / 1.5e9 + repeats * bins / 2e10,
          .most_cores = 1 + values / 65536,
          .gpu_seconds = repeats * (4e-6 + values / 2e11 + bins / 5e11),
          .copied_bytes = 4 * values + bins};
}

kit::Difference compare(const State& result, const State& seq) {
  const Index at = std::ranges::mismatch(result.bins, seq.bins).in1 - result.bins.begin();
  if (at == std::ssize(result.bins)) return std::nullopt;
  return fmt::format("bin {} is {}, and should be {}", at, result.bins[at], seq.bins[at]);
}

/// The suite's picture, in shades of red, with the last row first.
void save_bmp(const State& state, const kit::Write& write) {
  const auto width = static_cast<std::uint32_t>(state.width);
  const auto height = static_cast<std::uint32_t>(state.height);
  const std::uint32_t bytes = 3 * width * height;  // The suite leaves the rows' padding out.
  constexpr std::uint32_t header_bytes = 54;
  constexpr std::uint32_t one_plane_of_24_bits = 1U | 24U << 16U;
  write("BM");
  io::write_array(std::array<std::uint32_t, 13>{header_bytes + bytes, 0, header_bytes, 40, width,
                                                height, one_plane_of_24_bits, 0, bytes},
                  write);
  std::array<std::uint8_t, full + 1> red{};
  for (int count = 1; count <= full; ++count)
    red[count] = static_cast<std::uint8_t>(255 * std::cbrt(1 + 63.0 * count / 255) / 4);
  std::vector<std::uint8_t> row((3 * state.width + 3) / 4 * 4);
  for (Index y = state.height - 1; y >= 0; --y) {
    for (Index x = 0; x < state.width; ++x) row[3 * x + 2] = red[state.bins[y * state.width + x]];
    io::write_array(row, write);
  }
}

kit::Difference reference(const State& state, const std::string& path) {
  io::BinaryFile file(path);
  kit::Difference difference;
  save_bmp(state, [&](std::string_view found) {
    if (difference) return;
    const std::uint64_t start = file.position();
    const std::vector<char> expected = file.array<char>(found.size(), "the picture");
    const auto [own, other] = std::ranges::mismatch(found, expected);
    if (own == found.end()) return;
    difference =
        fmt::format("byte {} of the picture is {}, and should be {}", start + (own - found.begin()),
                    static_cast<std::uint8_t>(*own), static_cast<std::uint8_t>(*other));
  });
  if (!difference) file.finish();
  return difference;
}

visual::Image picture(const State& state, const kit::Window& window) {
  return arrays::picture(window, state.width, state.height, [&](Index x, Index y) {
    return std::cbrt(state.bins[y * state.width + x]);
  });
}

}  // namespace

kit::App app() {
  using Type = kit::Option::Type;
  return kit::make_app<State>({
      .name = "histo",
      .summary = "A large histogram whose bins stop at 255",
      .collection = "parboil",
      .options = {{.name = "size",
                   .type = Type::size,
                   .help = "The values of the generated image",
                   .preset = "996x1040",
                   .without_input = true},
                  {.name = "bins",
                   .type = Type::size,
                   .help = "The bins of its histogram",
                   .preset = "256x4096",
                   .without_input = true},
                  {.name = "seed",
                   .help = "Seed of the generated image",
                   .preset = "1",
                   .least = 0,
                   .without_input = true},
                  {.name = "repeats",
                   .help = "How often the histogram is made",
                   .preset = "20",
                   .input_needs_it = true},
                  {.name = "threads",
                   .help = "The suite's second parameter, which has no effect: use --cpus",
                   .least = 0},
                  {.name = "tile", .help = "The values of a task (default: to suit the workers)"}},
      .parameters = {"repeats", "threads"},
      .sets = {{"tiny",
                {{"size", "211x157"}, {"bins", "61x431"}, {"repeats", "5"}, {"tile", "7000"}}},
               {"small", {{"repeats", "20"}}},
               {"large", {{"repeats", "10000"}}}},
      .inputs = {"the image, whose values are the numbers of bins"},
      .load = load,
      .generate = generate,
      .variants = parboil::variants<State>(
          {"Only the bins in use are cleared and merged; shared memory on a GPU", run_tuned,
           run_base, run_omp, run_seq, warm_up, workload}),
      .figures = figures,
      .compare = compare,
      .reference = reference,
      .formats = {{".*", save_bmp}},
      .extent = [](const State& state) { return kit::Region{0, 0, state.width, state.height}; },
      .picture = picture,
  });
}

}  // namespace tessera::apps::histo
