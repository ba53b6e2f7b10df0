#include <fmt/core.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <classroom/state.hpp>
#include <cstring>
#include <io/image_file.hpp>
#include <kit/kept.hpp>
#include <tessera/error.hpp>

namespace tessera::classroom {
namespace {

State make_state(const kit::Settings& settings, Index width, Index height, Needs needs) {
  State state;
  const double cells = static_cast<double>(width) * static_cast<double>(height);
  double bytes = sizeof(Cell) * cells * (needs.next ? 2 : 1);
  if (settings.has("tile")) {
    constexpr double bytes_a_tile = 1024;  // Roughly, for the runtime's records.
    const kit::Size tile = settings.size("tile");
    state.tile = {tile.width, tile.height};
    bytes +=
        bytes_a_tile * static_cast<double>(parts(width, tile.width) * parts(height, tile.height));
  }
  settings.require_memory(bytes, fmt::format("a grid of {} x {} cells", width, height));
  // Setting the cells now keeps the first touch of their pages out of every variant's time.
  const auto make = [&](Cells& grid) {
    grid = Cells({width, height, 1}, 2);
    std::ranges::fill(grid.cells, 0);
  };
  make(state.now);
  if (needs.next) make(state.next);
  state.steps = settings.integer_or("steps", needs.steps);
  state.expected_steps = state.steps;
  return state;
}

}  // namespace

std::vector<kit::Option> options(const char* size, const char* steps_help,
                                 const std::vector<kit::Option>& own) {
  using Type = kit::Option::Type;
  std::vector<kit::Option> all{{.name = "size",
                                .type = Type::size,
                                .help = "The cells of a generated grid",
                                .preset = size,
                                .without_input = true},
                               {.name = "steps", .help = steps_help, .least = 0},
                               {.name = "tile",
                                .type = Type::size,
                                .help = "The cells of a tile (default: to suit the workers)"}};
  all.insert(all.end(), own.begin(), own.end());
  return all;
}

State blank(const kit::Settings& settings, Needs needs) {
  return make_state(settings, settings.size("size").width, settings.size("size").height, needs);
}

State read_picture(const kit::Settings& settings, Needs needs) {
  const visual::Image image = io::ImageFile(settings.inputs.front()).decode();
  State state = make_state(settings, image.width(), image.height(), needs);
  std::memcpy(state.now.cells.data(), image.bytes().data(), image.bytes().size());
  return state;
}

State test_card(const kit::Settings& settings, Needs needs) {
  State state = blank(settings, needs);
  const Index width = state.width();
  const Index height = state.height();
  const Index square = std::max(width, height) / 16 + 1;
  for (Index y = 0; y < height; ++y) {
    for (Index left = 0; left < width; left += square) {
      const bool lit = (left / square + y / square) % 2 == 0;
      const Cell colour = pixel(223 * left / width, lit ? 223 : 0, 223 * y / height);
      for (Index x = left; x < std::min(left + square, width); ++x) {
        const auto grain = static_cast<Cell>(16 + 16 * arrays::noise(0, x + y * width));
        state.now(x, y) = colour + pixel(grain, grain, grain, 0);
      }
    }
  }
  return state;
}

void begin_step(kit::Run& run, const State& state, Index step) {
  run.frame(step);
  const Index total = std::clamp(state.expected_steps, step + 1, state.steps);
  run.progress(static_cast<double>(step), static_cast<double>(total));
}

std::vector<Box> boxes_of_tiles(Index3 size, Index3 tile) {
  std::vector<Box> boxes;
  for (Index y = 0; y < size.y; y += tile.y) {
    for (Index x = 0; x < size.x; x += tile.x)
      boxes.push_back({{x, y}, {std::min(tile.x, size.x - x), std::min(tile.y, size.y - y), 1}});
  }
  return boxes;
}

kit::Difference compare(const State& result, const State& reference) {
  const auto [got, wanted] = std::ranges::mismatch(result.now.cells, reference.now.cells);
  if (result.now.size != reference.now.size) return "the grid has another shape than that of seq";
  if (got != result.now.cells.end()) {
    const Index index = got - result.now.cells.begin();
    return fmt::format("the cell at x = {}, y = {} is {:#x}, but seq gives {:#x}",
                       index % result.width(), index / result.width(), *got, *wanted);
  }
  if (result.last_change == reference.last_change) return std::nullopt;
  return fmt::format("the last change is in step {}, but seq has it in step {}", result.last_change,
                     reference.last_change);
}

kit::Region extent(const State& state) { return {0, 0, state.width(), state.height()}; }

std::function<visual::Image(const State&, const kit::Window&)> picture(Paint paint) {
  return [paint](const State& state, const kit::Window& window) {
    visual::Image image = window.blank(visual::Image::Channels::rgb);
    for (Index row = 0; row < image.height(); ++row) {
      for (Index column = 0; column < image.width(); ++column) {
        const Index x = window.region.left + column * window.scale;
        const Index y = window.region.top + row * window.scale;
        if (x < 0 || x >= state.width() || y < 0 || y >= state.height()) continue;
        const Cell shown = paint(state.now(x, y));
        for (unsigned c = 0; c < 3; ++c)  // On black.
          image.row(row)[3 * column + c] = channel(shown, c) * alpha(shown) / 255;
      }
    }
    return image;
  };
}

kit::Format<State> png(Paint paint) {
  return {".png",
          [paint](const State& state, const kit::Write& write) {
            visual::Image image(state.width(), state.height(), visual::Image::Channels::rgba);
            for (Index y = 0; y < state.height(); ++y) {
              for (Index x = 0; x < state.width(); ++x) {
                const Cell shown = paint(state.now(x, y));
                std::memcpy(&image.row(y)[sizeof shown * x], &shown, sizeof shown);
              }
            }
            write(image.png());
          },
          [](const State& state) {
            if (state.now.size.volume() <= io::ImageFile::most_pixels) return;
            throw Error(fmt::format("a PNG file has at most {} pixels, and the grid has {} x {}",
                                    io::ImageFile::most_pixels, state.width(), state.height()));
          }};
}

kit::Format<State> npy() {
  return {".npy", [](const State& state, const kit::Write& write) {
            write(io::npy_header<double>(state.now.shape()));
            for (Index y = 0; y < state.height(); ++y) {
              const Cell* row = &state.now(0, y);
              io::write_array(std::vector<double>(row, row + state.width()), write);
            }
          }};
}

void keep_cells(State& state, kit::Kept& kept) {
  kept.fact("shape", fmt::format("{}x{}", state.width(), state.height()));
  kept.array("cells", state.now.cells);
}

kit::Figure checksum(const State& state) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, a cell at a time.
  for (const Cell cell : state.now.cells) hash = (hash ^ cell) * 0x100000001b3;
  return {"checksum", fmt::format("{:016x}", hash)};
}

}  // namespace tessera::classroom
