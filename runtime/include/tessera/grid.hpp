// Tiled grids of one, two or three dimensions, with halos.
#pragma once

#include <tessera/detail/handle.hpp>
#include <tessera/views.hpp>

namespace tessera {

/// One boundary for every axis, or one for each.
struct Boundaries {
  constexpr Boundaries(Boundary all = Boundary::fixed) : x(all), y(all), z(all) {}
  constexpr Boundaries(Boundary x, Boundary y, Boundary z = Boundary::fixed) : x(x), y(y), z(z) {}

  Boundary x;
  Boundary y;
  Boundary z;
};

struct GridShape {
  Index3 size{};   ///< `{width}`, `{width, height}` or `{width, height, depth}`.
  Index3 tile{};   ///< Left out, it is picked from the size alone.
  Index halo = 1;  ///< The depth that `with_halo()` gives.
  Boundaries boundary{};
};

/// A box of a grid: a tile, a slab, the whole. A task sees a `GridView`, and depends on the tiles
/// that the box and its halo touch.
template <class T>
class GridBlock : public detail::Handle {
 public:
  using Element = T;

  GridBlock() = default;
  GridBlock(Handle handle, const detail::Block& block) : Handle(std::move(handle)), block_(block) {}
  template <class H>
  GridBlock(Attached<H>&& temporary_owner) = delete;
  template <class H>
  GridBlock& operator=(Attached<H>&& temporary_owner) = delete;

  /// The size and the first cell, without the halo. An axis that the grid lacks has size 1.
  [[nodiscard]] Index3 size() const { return block_.box.size; }
  [[nodiscard]] Index3 origin() const { return block_.box.origin; }
  /// The size of a full tile of the grid.
  [[nodiscard]] Index3 tile_size() const { return layout().tile; }
  [[nodiscard]] const detail::Block& bounds() const { return block_; }
  /// Another box of the same grid, with the same halo.
  [[nodiscard]] GridBlock with_box(const Box& box) const { return cut({box, block_.halo}); }

  /// The same cells and those around them, for reading. A halo may be deeper than a tile.
  [[nodiscard]] GridBlock with_halo() const { return with_halo(layout().halo); }
  [[nodiscard]] GridBlock with_halo(Index depth) const {
    const int axes = layout().dimensions;
    return with_halo(Index3{depth, axes > 1 ? depth : 0, axes > 2 ? depth : 0});
  }
  [[nodiscard]] GridBlock with_halo(Index3 depth) const { return cut({block_.box, depth}); }

  template <class E, bool on_device>
  static GridView<E> view(const detail::Buffer& buffer) {
    return {static_cast<E*>(buffer.data), buffer.box, buffer.row_stride, buffer.plane_stride,
            buffer.halo};
  }

 protected:
  [[nodiscard]] GridBlock cut(const detail::Block& block) const { return {part(block), block}; }

 private:
  detail::Block block_;
};

/// A grid cut into tiles; the last tile along an axis may be smaller. In an access, the grid itself
/// stands for all of it. A cell with several fields is a struct.
template <class T>
class Grid : public GridBlock<T> {
 public:
  using GridBlock<T>::GridBlock;
  template <class H>
  Grid& operator=(Attached<H>&& temporary_owner) = delete;

  [[nodiscard]] int dimensions() const { return this->layout().dimensions; }
  /// How many tiles there are along each axis.
  [[nodiscard]] Index3 tiles() const { return this->layout().tiles; }

  [[nodiscard]] GridBlock<T> tile(Index x, Index y = 0, Index z = 0) const {
    return tile(Index3{x, y, z});
  }
  [[nodiscard]] GridBlock<T> tile(Index3 index) const {
    return this->template tile_as<GridBlock<T>>(index);
  }
  /// Any box, whatever the tiles are. Leave out the axes that the grid lacks.
  [[nodiscard]] GridBlock<T> block(Index3 origin, Index3 size) const {
    for (int axis = dimensions(); axis < 3; ++axis) {
      if (size[axis] == 0) size[axis] = 1;
    }
    return this->cut({{origin, size}, {}});
  }
};

}  // namespace tessera
