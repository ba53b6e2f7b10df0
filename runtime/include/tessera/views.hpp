// What a task sees of tiled data. Views own nothing, and can be passed to a CUDA kernel by value.
#pragma once

#include <tessera/geometry.hpp>
#include <type_traits>

namespace tessera {

/// Part of a matrix, by columns, as BLAS takes it.
template <class T>
class MatrixView {
 public:
  MatrixView() = default;
  TESSERA_HOST_DEVICE MatrixView(T* data, Index rows, Index cols, Index ld, Index first_row = 0,
                                 Index first_col = 0)
      : data_(data),
        rows_(rows),
        cols_(cols),
        ld_(ld),
        first_row_(first_row),
        first_col_(first_col) {}

  TESSERA_HOST_DEVICE T& operator()(Index row, Index col) const { return data_[row + col * ld_]; }
  [[nodiscard]] TESSERA_HOST_DEVICE T* data() const { return data_; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index rows() const { return rows_; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index cols() const { return cols_; }
  /// The distance between columns, in elements.
  [[nodiscard]] TESSERA_HOST_DEVICE Index ld() const { return ld_; }
  /// Where element (0, 0) of the view lies in the whole matrix.
  [[nodiscard]] TESSERA_HOST_DEVICE Index first_row() const { return first_row_; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index first_col() const { return first_col_; }

  template <class U>
    requires(std::is_same_v<U, const T> && !std::is_const_v<T>)
  TESSERA_HOST_DEVICE operator MatrixView<U>() const {
    return {data_, rows_, cols_, ld_, first_row_, first_col_};
  }

 private:
  T* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index ld_ = 0;
  Index first_row_ = 0;
  Index first_col_ = 0;
};

/// Part of a grid. With a halo, x runs from `-halo().x` up to `width() + halo().x`, and likewise y
/// and z, corners included.
template <class T>
class GridView {
 public:
  GridView() = default;
  TESSERA_HOST_DEVICE GridView(T* data, Box box, Index row_stride, Index plane_stride,
                               Index3 halo = {})
      : data_(data), box_(box), row_stride_(row_stride), plane_stride_(plane_stride), halo_(halo) {}

  TESSERA_HOST_DEVICE T& operator()(Index x, Index y = 0, Index z = 0) const {
    return row(y, z)[x];
  }
  /// Cell (0, y, z). The cells of a row are contiguous.
  [[nodiscard]] TESSERA_HOST_DEVICE T* row(Index y, Index z = 0) const {
    return data_ + y * row_stride_ + z * plane_stride_;
  }
  [[nodiscard]] TESSERA_HOST_DEVICE Index width() const { return box_.size.x; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index height() const { return box_.size.y; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index depth() const { return box_.size.z; }
  /// Where cell (0, 0, 0) of the view lies in the whole grid.
  [[nodiscard]] TESSERA_HOST_DEVICE Index3 origin() const { return box_.origin; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index3 halo() const { return halo_; }
  /// The distances between rows and between planes, in cells.
  [[nodiscard]] TESSERA_HOST_DEVICE Index row_stride() const { return row_stride_; }
  [[nodiscard]] TESSERA_HOST_DEVICE Index plane_stride() const { return plane_stride_; }

  template <class U>
    requires(std::is_same_v<U, const T> && !std::is_const_v<T>)
  TESSERA_HOST_DEVICE operator GridView<U>() const {
    return {data_, box_, row_stride_, plane_stride_, halo_};
  }

 private:
  T* data_ = nullptr;
  Box box_;
  Index row_stride_ = 0;
  Index plane_stride_ = 0;
  Index3 halo_;
};

}  // namespace tessera
