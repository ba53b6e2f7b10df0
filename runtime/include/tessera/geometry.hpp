// Sizes and positions in up to three dimensions. The x axis is the contiguous one.
#pragma once

#include <cstddef>

#ifdef __CUDACC__
#define TESSERA_HOST_DEVICE __host__ __device__
#else
#define TESSERA_HOST_DEVICE
#endif

namespace tessera {

using Index = std::ptrdiff_t;

/// A position, a size or a depth along x, y and z.
struct Index3 {
  Index x = 0;
  Index y = 0;
  Index z = 0;

  constexpr Index& operator[](int axis) { return axis == 0 ? x : (axis == 1 ? y : z); }
  constexpr Index operator[](int axis) const { return axis == 0 ? x : (axis == 1 ? y : z); }
  [[nodiscard]] constexpr Index volume() const { return x * y * z; }
  friend constexpr bool operator==(const Index3&, const Index3&) = default;
};

/// The elements from `origin` up to, but not including, `origin + size`.
struct Box {
  Index3 origin;
  Index3 size;

  [[nodiscard]] constexpr Index end(int axis) const { return origin[axis] + size[axis]; }
  friend constexpr bool operator==(const Box&, const Box&) = default;
};

/// Which tile of how many. For a matrix, x counts tile rows and y tile columns.
struct TilePosition {
  Index3 index;
  Index3 count;
};

}  // namespace tessera
