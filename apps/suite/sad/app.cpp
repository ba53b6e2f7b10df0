#include <fmt/core.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <arrays/picture.hpp>
#include <cmath>
#include <io/binary_file.hpp>
#include <parboil/ladder.hpp>
#include <sad/sad.hpp>
#include <tessera/error.hpp>

namespace tessera::apps::sad {

State::State(Index across, Index down, bool has_results)
    : across(across),
      down(down),
      reference((across * side + row_margin) * (down * side + 2 * range)),
      current((across * side + row_margin) * down * side) {
  for (const Index row : written_rows()) {
    if (kept_rows.empty() || row > kept_rows.back()) kept_rows.push_back(row);
  }
  if (!has_results) return;
  tables.assign(std::ssize(kept_rows) * across * table_size, 0);
  matches.resize(macroblocks());
}

void State::set_frames(const std::function<Pixel(Index, Index)>& of_reference,
                       const std::function<Pixel(Index, Index)>& of_current) {
  const Index width = across * side;
  const Index height = down * side;
  const Index pitch = width + row_margin;
  for (Index y = -range; y < height + range; ++y) {
    for (Index x = -range; x < width + range; ++x) {
      const Index3 nearest{std::clamp<Index>(x, 0, width - 1), std::clamp<Index>(y, 0, height - 1)};
      reference[(y + range) * pitch + x + range] = of_reference(nearest.x, nearest.y);
      if (nearest == Index3{x, y}) current[y * pitch + x] = of_current(x, y);
    }
  }
}

std::optional<Index> State::table_of(Index macroblock) const {
  const auto row = std::ranges::find(kept_rows, macroblock / across);
  if (row == kept_rows.end()) return std::nullopt;
  return ((row - kept_rows.begin()) * across + macroblock % across) * table_size;
}

namespace {

constexpr Index longest_side = 65520;  // The files give it in 16 bits.
constexpr std::string_view sizes = "sides are multiples of 16, and the height is at least 32";

bool is_valid(Index width, Index height) {
  return width > 0 && width % side == 0 && height >= 2 * side && height % side == 0;
}

State make_state(const kit::Settings& settings, Index width, Index height) {
  const Index kept = 6 * width / side * table_size;
  settings.require_memory(static_cast<double>(2 * width * height + kept * Index{sizeof(Sad)}),
                          "a search in frames of this size");
  State state(width / side, height / side, settings.rank == 0);
  if (settings.has("tile")) state.tile = settings.integer("tile");
  return state;
}

struct Frame {
  Pixel operator()(Index x, Index y) const { return static_cast<Pixel>(pixels[y * width + x]); }

  Index width = 0;
  Index height = 0;
  std::vector<std::uint16_t> pixels{};
};

/// `like` is the frame whose size it must have, if any.
Frame read_frame(const std::string& path, const Frame* like) {
  io::BinaryFile file(path);
  Frame frame{file.value<std::uint16_t>("the width"), file.value<std::uint16_t>("the height")};
  const std::string claim =
      fmt::format("its header gives {} x {} pixels", frame.width, frame.height);
  if (!is_valid(frame.width, frame.height)) file.fail(0, fmt::format("{}, but {}", claim, sizes));
  if (like != nullptr && (frame.width != like->width || frame.height != like->height))
    file.fail(0,
              fmt::format("{}, but the reference has {} x {}", claim, like->width, like->height));
  const Index count = frame.width * frame.height;
  file.expect_rest(2.0 * static_cast<double>(count), claim);
  frame.pixels = file.array<std::uint16_t>(count, "the pixels");
  file.finish();
  for (Index i = 0; i < count; ++i) {
    if (frame.pixels[i] <= 255) continue;
    file.fail(4 + 2 * i, fmt::format("the pixel at x = {}, y = {} is {}, and must be at most 255",
                                     i % frame.width, i / frame.width, frame.pixels[i]));
  }
  return frame;
}

State load(const kit::Settings& settings) {
  const Frame reference = read_frame(settings.inputs[0], nullptr);
  const Frame current = read_frame(settings.inputs[1], &reference);
  State state = make_state(settings, current.width, current.height);
  state.set_frames(std::cref(reference), std::cref(current));
  return state;
}

/// A scene of patches with grain. The camera pans, and a disc moves another way.
State generate(const kit::Settings& settings) {
  const kit::Size size = settings.size("size");
  if (!is_valid(size.width, size.height))
    throw OptionError(fmt::format("--size is {}x{}, but {}", size.width, size.height, sizes));
  State state = make_state(settings, size.width, size.height);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const auto noise = [&](Index x, Index y, Index patch) {
    return arrays::noise(seed + patch,
                         (y + range) / patch * 2 * longest_side + (x + range) / patch);
  };
  const auto scene = [&](Index x, Index y) {
    return 128 + 70 * noise(x, y, 23) + 35 * noise(x, y, 5) + 15 * noise(x, y, 2);
  };
  const Index radius = std::min(size.width, size.height) / 3;
  state.set_frames([&](Index x, Index y) { return static_cast<Pixel>(scene(x, y)); },
                   [&](Index x, Index y) {
                     const Index dx = x - size.width / 2;
                     const Index dy = y - size.height / 2;
                     const bool disc = dx * dx + dy * dy < radius * radius;
                     const double moved = disc ? scene(x - 11, y + 6) : scene(x + 3, y - 2);
                     return static_cast<Pixel>(moved + 3 * noise(x, y, 1));
                   });
  return state;
}

kit::Figures figures(const State& state, double seconds) {
  std::int64_t sum = 0;
  for (const Match match : state.matches) sum += sad_of(match);
  const auto macroblocks = static_cast<double>(state.macroblocks());
  return {{"macroblocks", state.macroblocks()},
          {"sum_of_best_sads", sum},
          {"differences_per_second", macroblocks * positions * side * side / seconds}};
}

kit::Workload workload(const State& state) {
  const auto macroblocks = static_cast<double>(state.macroblocks());
  return {.core_seconds = 4e-6 * macroblocks,
          .gpu_seconds = 6e-8 * macroblocks,
          .copied_bytes = 2 * side * side * macroblocks};
}

std::span<const Sad> tables_of_row(const State& state, Index row) {
  return std::span(state.tables)
      .subspan(state.table_of(row * state.across).value(), state.across * table_size);
}

kit::Difference row_difference(const State& state, Index row, std::span<const Sad> expected) {
  const std::span<const Sad> found = tables_of_row(state, row);
  const Index at = std::ranges::mismatch(found, expected).in1 - found.begin();
  if (at == std::ssize(found)) return std::nullopt;
  return fmt::format(
      "in macroblock {} of row {}, sub-block {} has the SAD {} at position {}, and should have {}",
      at / table_size, row, at % table_size / positions, found[at], at % positions, expected[at]);
}

kit::Difference compare(const State& result, const State& seq) {
  for (const Index row : result.kept_rows) {
    if (auto difference = row_difference(result, row, tables_of_row(seq, row))) return difference;
  }
  const Index at = std::ranges::mismatch(result.matches, seq.matches).in1 - result.matches.begin();
  if (at == result.macroblocks()) return std::nullopt;
  const auto shown = [](Match match) {
    return fmt::format("SAD {} at ({}, {})", sad_of(match), motion_of(match).x, motion_of(match).y);
  };
  return fmt::format("the best match of macroblock {} of row {} has {}, and should have {}",
                     at % result.across, at / result.across, shown(result.matches[at]),
                     shown(seq.matches[at]));
}

std::uint64_t written_macroblocks(const State& state) {
  return state.written_rows().size() * state.across;
}

void save(const State& state, const kit::Write& write) {
  io::write_value(written_macroblocks(state), write);
  for (const Index row : state.written_rows()) io::write_array(tables_of_row(state, row), write);
}

kit::Difference reference(const State& state, const std::string& path) {
  io::BinaryFile file(path);
  const auto count = file.value<std::uint64_t>("the number of macroblocks");
  if (count != written_macroblocks(state))
    return fmt::format("the output has {} macroblocks, and should have {}",
                       written_macroblocks(state), count);
  for (const Index row : state.written_rows()) {
    const std::vector<Sad> expected = file.array<Sad>(state.across * table_size, "the tables");
    if (auto difference = row_difference(state, row, expected)) return difference;
  }
  file.finish();
  return std::nullopt;
}

/// The current frame, brighter where it has moved further.
visual::Image picture(const State& state, const kit::Window& window) {
  return arrays::picture(window, state.across * side, state.down * side, [&](Index x, Index y) {
    const Index macroblock = y / side * state.across + x / side;
    const Macroblock block = state.frames()[macroblock];
    const Index3 motion = motion_of(state.matches[macroblock]);
    return block.pixels[y % side * block.pitch + x % side] + 16 * std::hypot(motion.x, motion.y);
  });
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "sad",
      .summary = "The block differences between two frames, for motion estimation in H.264",
      .collection = "parboil",
      .options = {{.name = "size",
                   .type = kit::Option::Type::size,
                   .help = "The pixels of the generated frames, in multiples of 16",
                   .preset = "176x144",
                   .most = longest_side,
                   .without_input = true},
                  {.name = "seed",
                   .help = "Seed of the generated frames",
                   .preset = "1",
                   .least = 0,
                   .without_input = true},
                  {.name = "tile",
                   .help = "The macroblocks of a task (default: to suit the workers)"}},
      .sets = {{"tiny", {{"size", "48x128"}, {"tile", "2"}}},
               {"small", {{"size", "176x144"}}},
               {"large", {{"size", "1920x1072"}}}},
      .inputs = {"the reference frame", "the current frame"},
      .load = load,
      .generate = generate,
      .variants =
          parboil::variants<State>({"Sliding SAD instructions, and all shapes in registers",
                                    run_tuned, run_base, run_omp, run_seq, warm_up, workload}),
      .figures = figures,
      .compare = compare,
      .reference = reference,
      .formats = {{".*", save}},
      .extent =
          [](const State& state) {
            return kit::Region{0, 0, state.across * side, state.down * side};
          },
      .picture = picture,
  });
}

}  // namespace tessera::apps::sad
