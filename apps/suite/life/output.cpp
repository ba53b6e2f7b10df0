// Looking at a result: how it differs from another, and its picture.
#include <fmt/format.h>

#include <life/life.hpp>

namespace tessera::apps::life {
namespace {

// A larger picture is scaled down: few viewers open one, and encoding this takes seconds already.
constexpr Index longest_picture_side = 8192;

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

visual::Image picture(const State& state) {
  const Rect extent = state.pattern.extent();
  const Index width = std::max<Index>(extent.width(), 1);
  const Index height = std::max<Index>(extent.height(), 1);
  const Index scale = ceil_divide(std::max(width, height), longest_picture_side);
  visual::Image image(ceil_divide(width, scale), ceil_divide(height, scale),
                      visual::Image::Channels::grey);
  state.pattern.cells.for_each([&](Point cell) {
    image.row((cell.y - extent.top) / scale)[(cell.x - extent.left) / scale] = 255;
  });
  return image;
}

}  // namespace tessera::apps::life
