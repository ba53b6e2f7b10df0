// Tiled matrices, stored by columns.
#pragma once

#include <tessera/detail/handle.hpp>
#include <tessera/views.hpp>

namespace tessera {

struct MatrixShape {
  Index rows = 0;
  Index cols = 0;
  Index tile = 0;       ///< Rows of a tile, and its columns too by default. 0 picks by the size.
  Index tile_cols = 0;  ///< Columns of a tile, if it is not square.
  Index ld = 0;         ///< For attached memory, the distance between columns. 0 means `rows`.
};

/// A rectangle of a matrix: a tile, some rows, the whole. A task sees a `MatrixView`, and depends
/// on the tiles that the rectangle touches.
template <class T>
class MatrixBlock : public detail::Handle {
 public:
  using Element = T;

  MatrixBlock() = default;
  MatrixBlock(Handle handle, const detail::Block& block)
      : Handle(std::move(handle)), block_(block) {}
  template <class H>
  MatrixBlock(Attached<H>&& temporary_owner) = delete;
  template <class H>
  MatrixBlock& operator=(Attached<H>&& temporary_owner) = delete;

  [[nodiscard]] Index rows() const { return block_.box.size.x; }
  [[nodiscard]] Index cols() const { return block_.box.size.y; }
  [[nodiscard]] Index first_row() const { return block_.box.origin.x; }
  [[nodiscard]] Index first_col() const { return block_.box.origin.y; }
  /// The rows (x) and columns (y) of a full tile of the matrix.
  [[nodiscard]] Index3 tile_size() const { return layout().tile; }
  [[nodiscard]] const detail::Block& bounds() const { return block_; }
  /// Another rectangle of the same matrix.
  [[nodiscard]] MatrixBlock with_box(const Box& box) const {
    const detail::Block block{box, {}};
    return {part(block), block};
  }

  template <class E, bool on_device>
  static MatrixView<E> view(const detail::Buffer& buffer) {
    const Box& box = buffer.box;
    return {static_cast<E*>(buffer.data),
            box.size.x,
            box.size.y,
            buffer.row_stride,
            box.origin.x,
            box.origin.y};
  }

 private:
  detail::Block block_;
};

/// A matrix cut into tiles; the last row and column of tiles may be smaller. In an access, the
/// matrix itself stands for all of it.
template <class T>
class Matrix : public MatrixBlock<T> {
 public:
  using MatrixBlock<T>::MatrixBlock;
  template <class H>
  Matrix& operator=(Attached<H>&& temporary_owner) = delete;

  /// How many tiles there are down, and across.
  [[nodiscard]] Index tile_rows() const { return tiles().x; }
  [[nodiscard]] Index tile_cols() const { return tiles().y; }
  [[nodiscard]] Index3 tiles() const { return this->layout().tiles; }

  [[nodiscard]] MatrixBlock<T> tile(Index row, Index col) const { return tile({row, col, 0}); }
  [[nodiscard]] MatrixBlock<T> tile(Index3 index) const {
    return this->template tile_as<MatrixBlock<T>>(index);
  }
  /// Any rectangle, whatever the tiles are.
  [[nodiscard]] MatrixBlock<T> block(Index first_row, Index first_col, Index rows,
                                     Index cols) const {
    return this->with_box({{first_row, first_col, 0}, {rows, cols, 1}});
  }
  [[nodiscard]] MatrixBlock<T> block(Index3 origin, Index3 size) const {
    return block(origin.x, origin.y, size.x, size.y);
  }
  [[nodiscard]] MatrixBlock<T> row_block(Index first, Index count = 1) const {
    return block(first, 0, count, this->cols());
  }
  [[nodiscard]] MatrixBlock<T> col_block(Index first, Index count = 1) const {
    return block(0, first, this->rows(), count);
  }
};

}  // namespace tessera
