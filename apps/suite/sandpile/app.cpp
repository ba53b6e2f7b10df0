#include <algorithm>
#include <arrays/noise.hpp>
#include <kit/kept.hpp>

#include "sandpile.hpp"

namespace tessera::apps::sandpile {
namespace {

using classroom::pixel;

Index grains_or(const kit::Settings& settings, Index usual) {
  return settings.integer_or("grains", usual);
}

/// A pile comes to rest with about two grains a cell, and the time grows with those that must move.
State with_a_guess(State state) {
  double excess = 0;
  for (const Cell grains : state.now.cells) excess += grains < 4 ? 0 : grains - 2;
  state.expected_steps = static_cast<Index>(std::min(excess / 7, 1e9));
  return state;
}

State load(const kit::Settings& settings) {
  State state = classroom::read_picture(settings, {});
  const Index white = grains_or(settings, 4);
  for (Cell& cell : state.now.cells) {
    const Index light = classroom::brightness(cell) * classroom::alpha(cell) / 255;
    cell = (light * white + 127) / 255;
  }
  return with_a_guess(std::move(state));
}

State generate(const kit::Settings& settings) {
  State state = classroom::blank(settings, {});
  const std::string& start = settings.text("start");
  if (start == "flat") {
    std::ranges::fill(state.now.cells, grains_or(settings, 4));
  } else if (start == "pile") {
    state.now(state.width() / 2, state.height() / 2) = grains_or(settings, 30'000);
  } else {
    const auto choices = static_cast<double>(grains_or(settings, 5) + 1);
    for (Index i = 0; Cell & cell : state.now.cells)
      cell = static_cast<Cell>((arrays::noise(0, i++) + 1) / 2 * choices);
  }
  return with_a_guess(std::move(state));
}

kit::Figures figures(const State& state, double seconds) {
  std::uint64_t grains = 0;
  Index unstable = 0;
  for (const Cell cell : state.now.cells) {
    grains += cell;
    unstable += cell >= 4 ? 1 : 0;
  }
  return {
      {"steps", state.last_change},
      {"grains", static_cast<Index>(grains)},
      {"unstable", unstable},
      classroom::checksum(state),
      {"cells_per_second", state.cell_count() * static_cast<double>(state.last_change) / seconds}};
}

Cell paint(Cell grains) {
  constexpr std::array colours{pixel(0, 0, 0), pixel(0, 114, 178), pixel(0, 158, 115),
                               pixel(240, 228, 66), pixel(213, 94, 0)};
  return colours[std::min<Cell>(grains, 4)];
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "sandpile",
      .summary = "Topples piles of sand until they are stable",
      .collection = "classroom",
      .options = classroom::options(
          "256", "The most steps (default: until it is stable)",
          {{.name = "start",
            .type = kit::Option::Type::text,
            .help = "Sand on every cell, on the middle one, or a random amount on each",
            .preset = "flat",
            .choices = {"flat", "pile", "random"},
            .without_input = true},
           {.name = "grains",
            .help = "The most on a cell; with --input, on a white pixel (default: 4, but 30000 "
                    "for pile and 5 for random)",
            .least = 0,
            .most = std::numeric_limits<Cell>::max()}}),
      .sets = {{"tiny",
                {{"size", "45x37"}, {"start", "pile"}, {"grains", "300"}, {"tile", "24x16"}}},
               {"small", {{"size", "256"}}},
               {"large", {{"size", "2048"}, {"start", "random"}, {"steps", "2000"}}}},
      .inputs = {"a PNG or JPEG picture, whose lighter pixels have more grains"},
      .load = load,
      .generate = generate,
      .variants = classroom::variants({.what_is_tiled = "Lazy tiles, several steps to a task",
                                       .tiled = run_tiled,
                                       .omp = run_omp,
                                       .seq = run_seq,
                                       .core_rate = 2e10,
                                       .gpu_rate = 5e11}),
      .figures = figures,
      .compare = classroom::compare,
      .formats = {classroom::png(paint), classroom::npy()},
      .extent = classroom::extent,
      .picture = classroom::picture(paint),
      .keep =
          [](State& state, kit::Kept& kept) {
            kept.steps(state.steps, state.last_change);
            classroom::keep_cells(state, kept);
          },
  });
}

}  // namespace tessera::apps::sandpile
