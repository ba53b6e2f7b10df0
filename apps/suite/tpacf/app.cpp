// The files, the generated problem, and the app's description for the kit.
#include <fmt/core.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <arrays/picture.hpp>
#include <io/numbers.hpp>
#include <io/reserve.hpp>
#include <numbers>
#include <parboil/ladder.hpp>
#include <tessera/error.hpp>

#include "tpacf.hpp"

namespace tessera::apps::tpacf {
namespace {

constexpr double degree = std::numbers::pi / 180;
constexpr const char* pairing_names[pairings] = {"DD", "DR", "RR"};

/// From right ascension and declination, in degrees.
Point point_at(double ra, double dec) {
  const double across = std::cos(dec * degree);
  return {std::cos(ra * degree) * across, std::sin(ra * degree) * across, std::sin(dec * degree)};
}

/// A state with no points yet.
State plan(const kit::Settings& settings) {
  const Index sets = settings.integer("random") + 1;
  const Index points = settings.integer("size");
  // The tuned variant keeps a sorted copy, in whole groups.
  settings.require_memory(static_cast<double>(sets * (50 * points + 800)),
                          fmt::format("a sky with {} sets of {} points", sets, points));
  return {.sets = sets, .points_a_set = points, .tile = settings.integer_or("tile", 0)};
}

void read_set(const io::TextFile& file, Index count, std::vector<Point>& points) {
  std::string_view rest = file.text();
  for (Index read = 0; read < count;) {
    if (rest.empty())
      file.fail(rest.begin(),
                fmt::format("it ends after {} points, and -p asks for {}", read, count));
    io::Numbers line(file, io::take_line(rest));
    if (line.at_end()) continue;
    const auto ra = line.real<double>("the right ascension");
    const auto dec = line.real<double>("the declination");
    if (std::abs(dec) > 90)
      line.fail(fmt::format("the declination must be from -90 to 90 degrees, not {}", dec));
    line.finish("the declination");
    points.push_back(point_at(ra, dec));
    ++read;
  }
}

State load(const kit::Settings& settings) {
  if (const Index given = std::ssize(settings.inputs) - 1; given < settings.integer("random")) {
    throw OptionError(fmt::format("-n asks for {} random sets, but --input has {} after the first",
                                  settings.integer("random"), given));
  }
  State state = plan(settings);
  io::reserve_to_fill(state.points, state.sets * state.points_a_set);
  for (Index set = 0; set < state.sets; ++set)
    read_set(io::TextFile(settings.inputs[set]), state.points_a_set, state.points);
  return state;
}

/// Two fields of a survey that cover a quarter of the sky. Half the observed points lie near
/// others.
State generate(const kit::Settings& settings) {
  State state = plan(settings);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  std::uint64_t drawn = 0;
  const auto between = [&](double low, double high) {
    return low + (high - low) * (arrays::noise(seed, drawn++) + 1) / 2;
  };
  const auto in_field = [&](double west, double east, double south, double north) {
    const double ra = between(west, east);
    return point_at(
        ra, std::asin(between(std::sin(south * degree), std::sin(north * degree))) / degree);
  };
  state.points.resize(state.sets * state.points_a_set);
  for (Index i = 0; Point & point : state.points) {
    if (i < state.points_a_set && i % 2 == 1) {
      const Point offset{between(-1, 1), between(-1, 1), between(-1, 1)};
      point = state.points[i / 2] + std::pow(10, between(-3.5, -1.5)) * offset;
      point = 1 / std::sqrt(dot(point, point)) * point;
    } else {
      point = between(0, 1) < 0.75 ? in_field(115, 260, -3, 68) : in_field(-45, 60, -11, 16);
    }
    ++i;
  }
  return state;
}

void save(const State& state, const kit::Write& write) {
  for (int bin = 0; bin < bins; ++bin)
    for (const auto& counts : state.counts) write(fmt::format("{}\n", counts[bin]));
}

/// `may_differ(line, expected)` is by how much a count may, by its line in the file from 0.
kit::Difference first_difference(const Counts& found, const Counts& expected,
                                 double (*may_differ)(int, double)) {
  for (int line = 0; line < bins * pairings; ++line) {
    const Count own = found[line % pairings][line / pairings];
    const Count other = expected[line % pairings][line / pairings];
    const auto apart = static_cast<double>(std::max(own, other) - std::min(own, other));
    if (apart <= may_differ(line, static_cast<double>(other))) continue;
    return fmt::format("{} of bin {} is {}, and should be {}", pairing_names[line % pairings],
                       line / pairings + 1, own, other);
  }
  return std::nullopt;
}

kit::Difference compare(const State& result, const State& reference) {
  return first_difference(result.counts, reference.counts, [](int, double) { return 0.0; });
}

/// The suite's rule. Its own programs work in single precision, which moves pairs between bins.
double suite_allows(int line, double expected) {
  struct Rule {
    int last_line;
    double relative, absolute;
  };
  static constexpr Rule rules[] = {{2, 0.1, 3},    {5, 0.35, 20},   {8, 0.05, 10},   {11, 0.02, 10},
                                   {20, 0.01, 10}, {31, 0.001, 10}, {59, 0.001, 1e4}};
  const Rule& rule = *std::ranges::lower_bound(rules, line, {}, &Rule::last_line);
  return std::max(rule.relative * expected, rule.absolute);
}

double sum(const std::array<Count, bins>& counts) {
  double total = 0;
  for (const Count count : counts) total += static_cast<double>(count);
  return total;
}
double sum(const Counts& counts) { return sum(counts[dd]) + sum(counts[dr]) + sum(counts[rr]); }

kit::Difference reference(const State& result, const std::string& path) {
  const io::TextFile file(path);
  io::Numbers numbers(file);
  Counts expected;
  for (int bin = 0; bin < bins; ++bin) {
    for (auto& counts : expected)
      counts[bin] = numbers.integer("a count", 0, std::numeric_limits<std::int64_t>::max());
  }
  numbers.finish("the 60 counts");
  if (auto difference = first_difference(result.counts, expected, suite_allows)) return difference;
  if (sum(expected) - sum(result.counts) <= 1e-4 * sum(expected)) return std::nullopt;
  return fmt::format("the counts add up to {}, and should to {}", sum(result.counts),
                     sum(expected));
}

double pair_count(const State& state) {
  const auto points = static_cast<double>(state.points_a_set);
  const auto sets = static_cast<double>(state.sets);
  return sets * points * (points - 1) / 2 + (sets - 1) * points * points;
}

kit::Figures figures(const State& state, double seconds) {
  const auto total = [&](Pairing pairing) {
    return static_cast<std::int64_t>(sum(state.counts[pairing]));
  };
  return {{"dd", total(dd)},
          {"dr", total(dr)},
          {"rr", total(rr)},
          {"pairs_per_second", pair_count(state) / seconds}};
}

/// The sky in cells of half a degree, north up.
constexpr kit::Region sky{0, 0, 720, 360};

/// Observed points are light, and those of the first random set darker.
visual::Image picture(const State& state, const kit::Window& window) {
  std::vector<std::uint8_t> cells(sky.width * sky.height);
  for (Index i = 2 * state.points_a_set - 1; i >= 0; --i) {
    const Point& point = state.points[i];
    const auto x = static_cast<Index>(2 * (std::atan2(point.y, point.x) / degree + 360));
    const auto y = static_cast<Index>(2 * std::acos(std::clamp(point.z, -1.0, 1.0)) / degree);
    cells[std::min(y, sky.height - 1) * sky.width + x % sky.width] = i < state.points_a_set ? 3 : 1;
  }
  return arrays::picture(window, sky.width, sky.height,
                         [&](Index x, Index y) { return cells[y * sky.width + x]; });
}

kit::Workload workload(const State& state) {
  return {.core_seconds = pair_count(state) / 1e10,
          .gpu_seconds = pair_count(state) / 2e12,
          .copied_bytes = static_cast<double>(state.points.size() * sizeof(Point))};
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "tpacf",
      .summary = "Pairs of points on the sky, counted by the angle between them",
      .collection = "parboil",
      .options = {{.name = "random",
                   .help = "Number of random sets",
                   .preset = "100",
                   .most = 30000,
                   .input_needs_it = true,
                   .letter = 'n'},
                  {.name = "size",
                   .help = "Points of each set; of a file, the first so many",
                   .preset = "487",
                   .most = most_points,
                   .input_needs_it = true,
                   .letter = 'p'},
                  {.name = "seed",
                   .help = "Seed of generated sets",
                   .preset = "1",
                   .least = 0,
                   .without_input = true},
                  {.name = "tile",
                   .help =
                       "Points of a task, rounded up to a multiple of 32 (default: by the size)"}},
      .sets = {{"tiny", {{"random", "3"}, {"size", "150"}, {"tile", "64"}}},
               {"small", {{"random", "100"}, {"size", "487"}}},
               {"medium", {{"random", "100"}, {"size", "4096"}}},
               {"large", {{"random", "100"}, {"size", "10391"}}}},
      .inputs = {"the observed points, as lines of right ascension and declination",
                 "a random set, likewise"},
      .last_input_repeats = true,
      .load = load,
      .generate = generate,
      .variants = parboil::variants<State>(
          {.what_is_tuned =
               "Groups of neighbours, whose pairs are compared only with edges near them",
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
      .extent = [](const State& /*state*/) { return sky; },
      .picture = picture,
  });
}

}  // namespace tessera::apps::tpacf
