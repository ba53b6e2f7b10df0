// A small run whose every answer is known, and ways to find things in what the viewer drew.
#pragma once

#include "unit/trace/sketch.hpp"
#include "viewer.hpp"

namespace tessera::testing {

inline constexpr std::int64_t ms = 1'000'000;

/// In milliseconds, on a matrix of 2 by 2 tiles. Each name's colour is its place in this list.
///   #0 first   cpu0   0 to  40  writes tile 0
///   #1 second  cpu1  40 to  70  reads tile 0, writes tile 3
///   #2 third   cuda0 80 to 100  reads tile 3, which travels from 70 to 80, and writes tile 1
///   #3 aside   cpu0  45 to  55  writes tile 2
inline void write_small_run(Sketch& sketch) {
  sketch.writer.lane(0).add(TracedStore{1, "A", "matrix", 8, {64, 64, 1}, {32, 32, 1}});
  sketch.next("first", 0, 0, 40 * ms, {use(Mode::write, 1, 0)});
  sketch.next("second", 1, 40 * ms, 70 * ms, {use(Mode::read, 1, 0), use(Mode::write, 1, 3)});
  sketch.next("third", 2, 80 * ms, 100 * ms, {use(Mode::read, 1, 3), use(Mode::write, 1, 1)});
  sketch.add(
      {.name = "aside", .sequence = 3, .submitted = 45 * ms, .started = 45 * ms, .ended = 55 * ms},
      {use(Mode::write, 1, 2)});
  sketch.writer.lane(2).add(TracedTransfer{1, 3, 0, 1, 8192, 70 * ms, 80 * ms});
  sketch.finish(100 * ms);
}

// Parts of a window of the default size.
inline constexpr viewer::Rect lanes_part{20, 104, 1050, 470};
inline constexpr viewer::Rect legend_part{0, 48, 1050, 76};
inline constexpr viewer::Rect lower_part{0, 545, 1050, 860};
inline constexpr viewer::Rect map_part{1064, 84, 1432, 380};

/// The bounds of a colour's solid patches, which leaves out text and lines. Empty if it has none.
inline viewer::Rect find(const viewer::Bitmap& bitmap, plot::Colour colour, viewer::Rect part) {
  constexpr int side = 4;
  const ImU32 wanted = viewer::ink(colour);
  const ImU32* pixels = bitmap.pixels.data();
  viewer::Rect found;
  for (int y = static_cast<int>(part.top); y + side < static_cast<int>(part.bottom); ++y) {
    for (int x = static_cast<int>(part.left); x + side < static_cast<int>(part.right); ++x) {
      const ImU32* at = pixels + y * bitmap.width + x;
      const int down = side * bitmap.width;
      if (at[0] != wanted || at[side] != wanted || at[down] != wanted ||
          at[down + side] != wanted || at[(down + side) / 2] != wanted) {
        continue;
      }
      const auto left = static_cast<float>(x);
      const auto top = static_cast<float>(y);
      if (found.width() == 0) found = {left, top, left, top};
      found.left = found.left < left ? found.left : left;
      found.right = found.right > left + side + 1 ? found.right : left + side + 1;
      found.bottom = top + side + 1;
    }
  }
  return found;
}

}  // namespace tessera::testing
