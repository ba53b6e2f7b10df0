// Looking at a result: how it differs from another, and its picture.
#include <fmt/format.h>

#include <life/life.hpp>

namespace tessera::apps::life {
namespace {

/// The first cell, in reading order, that is alive in `cells` but not in `others`.
std::optional<Point> first_extra(const Cells& cells, const Cells& others) {
  std::optional<Point> first;
  cells.for_each([&](Point cell) {
    if (first && *first < cell) return;
    const Point at{floor_divide(cell.x, word_bits), floor_divide(cell.y, word_bits)};
    const auto other = others.blocks.find(at);
    const Word row = other == others.blocks.end() ? 0 : other->second[cell.y - at.y * word_bits];
    if ((row & bits_between(at.x, cell.x, cell.x + 1)) == 0) first = cell;
  });
  return first;
}

}  // namespace

kit::Difference compare(const State& result, const State& reference) {
  if (result.pattern.cells == reference.pattern.cells) return std::nullopt;
  const auto extra = first_extra(result.pattern.cells, reference.pattern.cells);
  const auto missing = first_extra(reference.pattern.cells, result.pattern.cells);
  const bool alive = extra && (!missing || *extra < *missing);
  const Point cell = (alive ? extra : missing).value();
  return fmt::format("the cell at x = {}, y = {} is {}, but {} in seq", cell.x, cell.y,
                     alive ? "alive" : "dead", alive ? "dead" : "alive");
}

kit::Region extent(const State& state) {
  const Rect all = state.pattern.extent();
  return {all.left, all.top, all.width(), all.height()};
}

visual::Image picture(const State& state, const kit::Window& window) {
  // In a pixel of many cells, one is enough to be seen, and each further one makes it brighter.
  const Index scale = window.scale;
  const Index gain = std::max<Index>(512 / scale / scale, 1);
  constexpr Index dimmest = 96;
  visual::Image image = window.blank(visual::Image::Channels::grey);
  state.pattern.cells.for_each([&](Point cell) {
    std::uint8_t& pixel =
        image.row((cell.y - window.region.top) / scale)[(cell.x - window.region.left) / scale];
    pixel = static_cast<std::uint8_t>(std::min<Index>(std::max<Index>(pixel, dimmest) + gain, 255));
  });
  return image;
}

}  // namespace tessera::apps::life
