#include "model/cells.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "words.hpp"

namespace tessera::viewer {
namespace {

constexpr std::size_t most_stores = 4;
// A recursive program may have a value for each task. More squares than this are under two pixels.
constexpr std::uint32_t most_pieces = 1U << 14U;

std::string store_label(const Trace::Store& store) {
  if (!store.name.empty()) return analysis::label(store.name);
  return fmt::format("{} {}", store.what.empty() ? "data" : store.what, store.id);
}

double tiles_in(const Index3& count) {
  return static_cast<double>(count.x) * static_cast<double>(count.y) * static_cast<double>(count.z);
}

/// A place in a store's block of the map, and the size of that block, in tiles.
struct Place {
  double column;
  double row;
  double columns;
  double rows;
};

/// A line of tiles, folded into a square.
Place folded(double index, double count) {
  const double columns = std::ceil(std::sqrt(count));
  return {std::fmod(index, columns), std::floor(index / columns), columns,
          std::ceil(count / columns)};
}

Place place_of(const Trace::Tile& tile) {
  const auto real = [](Index index) { return static_cast<double>(index); };
  const auto [at, count] = tile.position;
  if (tile.store.what == "vector") return folded(real(at.x), real(count.x));
  if (tile.store.what == "matrix") return {real(at.y), real(at.x), real(count.y), real(count.x)};
  // The layers of a grid lie apart, and are themselves folded.
  const Place layer = folded(real(at.z), real(count.z));
  const double across = real(count.x) + 0.5;
  const double down = real(count.y) + 0.5;
  return {layer.column * across + real(at.x), layer.row * down + real(at.y),
          layer.columns * across - 0.5, layer.rows * down - 0.5};
}

}  // namespace

Cells::Cells(Trace trace) : trace_(std::move(trace)), cell_of_(trace_.tile_count(), none) {
  if (trace_.picture() != nullptr) place_on_picture();
  if (picture_ == nullptr) place_side_by_side();
}

void Cells::add(std::uint32_t tile, const Trace::Area& area) {
  cell_of_[tile] = static_cast<std::uint32_t>(areas_.size());
  tile_of_.push_back(tile);
  areas_.push_back(area);
}

void Cells::place_on_picture() {
  std::map<std::pair<double, double>, std::uint32_t> by_corner;
  for (std::uint32_t tile = 0; tile < trace_.tile_count(); ++tile) {
    const auto area = trace_.area(tile);
    if (!area) continue;
    const auto [known, is_new] = by_corner.try_emplace({area->left, area->top}, areas_.size());
    if (is_new) add(tile, *area);
    cell_of_[tile] = known->second;
  }
  if (areas_.empty() && trace_.tile_count() > 0) return;
  picture_ = trace_.picture();
  width_ = picture_->width;
  height_ = picture_->height;
}

void Cells::place_side_by_side() {
  struct Block {
    double left;
    double scale;
  };
  std::map<std::uint64_t, Block> blocks;  // By store. Each is 1 high.
  double left = 0;
  for (std::uint32_t index = 0; index < trace_.tile_count(); ++index) {
    const Trace::Tile tile = trace_.tile(index);
    if (tiles_in(tile.position.count) <= 1) continue;
    const Place place = place_of(tile);
    if (!blocks.contains(tile.store.id)) {
      if (blocks.size() == most_stores) continue;
      blocks[tile.store.id] = {left, 1 / place.rows};
      caption_ += (caption_.empty() ? "" : ", ") + store_label(tile.store);
      width_ = left + place.columns / place.rows;
      left = width_ + 0.08;
    }
    const auto [start, scale] = blocks[tile.store.id];
    add(index, {start + place.column * scale, place.row * scale, start + (place.column + 1) * scale,
                (place.row + 1) * scale});
  }
  if (!blocks.empty()) return;

  const std::uint32_t pieces = std::min(trace_.tile_count(), most_pieces);
  caption_ = pieces == trace_.tile_count() ? "each piece of data"
                                           : analysis::count(pieces) + " of the data";
  for (std::uint32_t index = 0; index < pieces; ++index) {
    const Place place = folded(index, pieces);
    add(index, {place.column, place.row, place.column + 1, place.row + 1});
    width_ = place.columns;
    height_ = place.rows;
  }
}

void Cells::of_task(Trace::Node task, std::vector<std::uint32_t>& cells) const {
  cells.clear();
  std::uint32_t first_read = none;
  for (const Trace::Use use : trace_.uses(task)) {
    const std::uint32_t cell = cell_of_[use.tile()];
    if (cell == none || use.strip()) continue;
    if (use.mode() != Mode::read) cells.push_back(cell);
    if (first_read == none) first_read = cell;
  }
  if (cells.empty() && first_read != none) cells.push_back(first_read);
}

std::string tile_label(const Trace& trace, std::uint32_t tile) {
  const auto [store, number, position] = trace.tile(tile);
  const auto [at, count] = position;
  std::string name = store_label(store);
  if (store.what.empty()) return fmt::format("{} ({})", name, number);
  if (tiles_in(count) <= 1) return name;
  if (store.what == "vector") return fmt::format("{} ({})", name, at.x);
  if (count.z <= 1) return fmt::format("{} ({}, {})", name, at.x, at.y);
  return fmt::format("{} ({}, {}, {})", name, at.x, at.y, at.z);
}

}  // namespace tessera::viewer
