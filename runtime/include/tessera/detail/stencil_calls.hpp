// What the compiled part of the stencil helper asks of the part that knows the user's types.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <tessera/grid.hpp>
#include <typeinfo>
#include <vector>

struct CUstream_st;

namespace tessera {

class Runtime;

/// How the changes of all cells in one step become one number.
enum class Norm {
  largest,  ///< The largest |new - old|.
  mean,     ///< The sum of |new - old| over the number of cells that a step updates.
  rms,      ///< The root of the mean of the squares.
};

namespace detail {

/// An array from some cell on. Strides count cells.
struct Cells {
  std::byte* data = nullptr;
  Index row = 0;
  Index plane = 0;

  template <class T>
  [[nodiscard]] TESSERA_HOST_DEVICE T* at(Index x, Index y, Index z) const {
    return reinterpret_cast<T*>(data) + (y * row + z * plane) + x;
  }
  [[nodiscard]] Cells from(Index3 cell, Index cell_bytes) const {
    return {data + (cell.x + cell.y * row + cell.z * plane) * cell_bytes, row, plane};
  }
};

/// One step, or half of a red-black one. Boxes count from the cell that the arrays start at.
struct Sweep {
  /// One for each argument of the formula, then each field's new level, then each one's level
  /// before.
  const Cells* arrays = nullptr;
  Index3 origin;  ///< That cell, in the program's arrays.
  Index step = 0;
  int colour = -1;           ///< Only cells with `(x + y + z) % 2 == colour` change. -1 for all.
  double* change = nullptr;  ///< Where the changes are gathered under `norm`, or null.
  Norm norm = Norm::largest;
};

/// Memory that later boxes need. Asking for a little of it before each row hides its latency.
struct Prefetches {
  static constexpr int bytes = 256;  ///< From each address on.

  const std::byte* const* next = nullptr;
  const std::byte* const* end = nullptr;
  Index a_row = 0;

  void issue() {
    for (Index count = 0; next != end && count < a_row; ++count, ++next) {
      for (int line = 0; line < bytes; line += 64) __builtin_prefetch(*next + line, 0, 2);
    }
  }
};

/// A copy of a box within or between arrays.
struct Move {
  Cells to;
  Cells from;  ///< With no data, the field's fixed value.
  Index3 size;
  Index3 direction{1, 1, 1};  ///< In `from`: -1 along an axis reflects the box.
  bool by_rule = false;       ///< Cells pass through the field's own boundary rule.
  Index3 origin{};            ///< For the rule: where `to` lies in the program's array, and when.
  Index step = 0;
};

/// A source or a receiver. Its value for step `s` of a run is `values[first + s]`, if `s < count`.
struct SparsePoint {
  Index3 cell;
  Index first = 0;
  Index count = 0;
};

/// The sources or the receivers of one field, for one step. Points are sorted by z, y and x.
struct SparseStep {
  Cells cells;
  Index3 origin;  ///< Of `cells`, counted as the points are.
  std::span<const SparsePoint> points;
  std::byte* values = nullptr;
  Index step = 0;
  bool sources = false;
};

/// One array of a stencil, without its type.
struct StencilArray {
  const std::type_info* type = nullptr;
  Index cell_bytes = 0;
  bool constant = false;
  std::vector<std::span<std::byte>> levels{};
  std::shared_ptr<const void> original{};  ///< The `Field`, for the functions that know its type.
  const void* fixed_value = nullptr;
  GridBlock<std::byte> (*make_grid)(Runtime& rt, const GridShape& shape) = nullptr;
  void (*move_by_rule)(const void* field, const Move& move) = nullptr;  ///< Null with no rule.
  void (*add)(std::byte* cell, const std::byte* amount) = nullptr;      ///< Null unless a number.
};

struct StencilFormula {
  const std::type_info* signature = nullptr;
  std::shared_ptr<const void> object{};
  Index lanes = 1;  ///< Rows that start and end on multiples of this many cells are the fastest.
  /// Returns whether it has heeded the colour and `change`, which it may leave to the caller.
  bool (*sweep)(const void* formula, const Sweep& sweep, const Box& box, Prefetches& ahead){};
  /// Calls the formula on the first cell of the arrays, and returns how far it looked.
  Index3 (*reach)(const void* formula, const Sweep& sweep) = nullptr;
};

}  // namespace detail

/// The launchers of one stencil's CUDA kernels. `stencil_on_cuda` makes them.
struct CudaStencil {
  struct Array {
    void (*move)(CUstream_st* stream, const void* field, const detail::Move& move) = nullptr;
    void (*sparse)(CUstream_st* stream, const detail::SparseStep& step) = nullptr;
  };

  const std::type_info* signature = nullptr;
  void (*sweep)(CUstream_st* stream, const void* formula, const detail::Sweep& sweep,
                const Box& box) = nullptr;
  std::vector<Array> arrays{};
};

}  // namespace tessera
