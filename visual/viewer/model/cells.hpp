// Where the tiles of a trace lie on the map: over its picture or, without one, store beside store.
#pragma once

#include <cstdint>
#include <string>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::viewer {

/// A *cell* is one place on the map. Several tiles may share it, as a stencil's two buffers do.
class Cells {
 public:
  static constexpr std::uint32_t none = UINT32_MAX;

  explicit Cells(Trace trace);

  [[nodiscard]] double width() const { return width_; }
  [[nodiscard]] double height() const { return height_; }
  /// Null if the cells do not lie over the trace's picture.
  [[nodiscard]] const Trace::Picture* picture() const { return picture_; }
  /// Without a picture: the names of the stores, from left to right.
  [[nodiscard]] const std::string& caption() const { return caption_; }
  [[nodiscard]] const std::vector<Trace::Area>& areas() const { return areas_; }
  [[nodiscard]] std::uint32_t cell_of(std::uint32_t tile) const { return cell_of_[tile]; }
  /// The first of the cell's tiles.
  [[nodiscard]] std::uint32_t tile_of(std::uint32_t cell) const { return tile_of_[cell]; }

  /// The cells that a task works on: those it changes or, if there are none, the first it reads.
  void of_task(Trace::Node task, std::vector<std::uint32_t>& cells) const;

 private:
  void place_on_picture();
  void place_side_by_side();
  void add(std::uint32_t tile, const Trace::Area& area);

  Trace trace_;
  const Trace::Picture* picture_ = nullptr;
  double width_ = 1;
  double height_ = 1;
  std::string caption_;
  std::vector<Trace::Area> areas_;
  std::vector<std::uint32_t> cell_of_;
  std::vector<std::uint32_t> tile_of_;
};

/// "A (3, 2)": its store, and its position there if the store has several tiles.
std::string tile_label(const Trace& trace, std::uint32_t tile);

}  // namespace tessera::viewer
