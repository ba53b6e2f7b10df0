// A whole app: how many steps of the Collatz map take each number from 1 to N down to 1.
#include <fmt/format.h>

#include <algorithm>
#include <kit/app.hpp>
#include <tessera/tessera.hpp>

namespace tessera::apps::collatz {
namespace {

struct State {
  std::vector<int> steps;  // steps[i] is for the number i + 1.
  std::size_t tile = 0;
};

State generate(const kit::Settings& settings) {
  const auto size = static_cast<std::size_t>(settings.integer("size"));
  settings.require_memory(static_cast<double>(size * sizeof(int)), "the table");
  return {std::vector<int>(size), static_cast<std::size_t>(settings.integer("tile"))};
}

void count_steps(std::span<int> steps, std::uint64_t number) {
  for (int& count : steps) {
    count = 0;
    for (std::uint64_t n = number++; n != 1; ++count) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  }
}

void in_tiles(State& state, kit::Run& run) {
  std::vector<Attached<Vector<int>>> tiles;
  const std::size_t size = state.steps.size();
  for (std::size_t at = 0; at < size; at += state.tile) {
    const auto part = std::span(state.steps).subspan(at, std::min(state.tile, size - at));
    tiles.push_back(run.runtime().attach(part));
    const auto task = [&run, at, size](std::span<int> steps) {
      run.progress(static_cast<double>(at), static_cast<double>(size));
      count_steps(steps, at + 1);
    };
    run.runtime().submit("count", task, overwrite(tiles.back()));
  }
  run.runtime().wait();
}

void in_order(State& state, kit::Run& /*run*/) { count_steps(state.steps, 1); }

kit::Figures figures(const State& state, double /*seconds*/) {
  return {{"longest", std::int64_t{std::ranges::max(state.steps)}}};
}

kit::Difference compare(const State& result, const State& reference) {
  const auto [got, wanted] = std::ranges::mismatch(result.steps, reference.steps);
  if (got == result.steps.end()) return {};
  return fmt::format("{} takes {} steps, not {}", got - result.steps.begin() + 1, *wanted, *got);
}

void save(const State& state, const kit::Write& write) {
  for (const int count : state.steps) write(fmt::format("{}\n", count));
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "collatz",
      .summary = "Lengths of Collatz sequences",
      .options = {{.name = "size", .help = "The last number", .preset = "1000000"},
                  {.name = "tile", .help = "Numbers for one task", .preset = "4096"}},
      .generate = generate,
      .variants = {{.name = "tiled", .summary = "A task for each tile", .run = in_tiles},
                   {.name = "seq", .summary = "One loop", .run = in_order, .plain = true}},
      .figures = figures,
      .compare = compare,
      .formats = {{".txt", save}},
  });
}

}  // namespace tessera::apps::collatz
