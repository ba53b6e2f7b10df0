// The CPU's inner loop: generations of a narrow strip that stays in the first level of cache.
#pragma once

#include <array>
#include <life/step.hpp>

namespace tessera::apps::life {

/// Rows of 512 cells. Each generation spoils one more cell at either side, so the outer 32 are a
/// margin, and seven words of a row are the result.
struct Strip {
  static constexpr Index words = 8;
  static constexpr Index margin = 32;
  static constexpr Index result_words = words - 1;
  /// Taller strips recompute less of a halo. These, with their halo, fill 28 KiB of a 32 KiB cache.
  static constexpr Index most_result_rows = 384;

  struct alignas(64) Line {
    std::array<Word, words> bits;
  };

  /// One spare line lies at each end, since the kernel reads a word beyond either side of a row.
  [[nodiscard]] Word* row(Index y) { return lines[y + 1].bits.data(); }

  Index height = 0;  ///< With the halo.
  Rect habitable{};  ///< In cells, from the first of the margin and of the halo.
  std::array<Line, most_result_rows + 2 * most_generations + 2> lines;
};
static_assert(most_generations <= Strip::margin);

/// In place, with the widest vectors that this processor has. The outer `generations` rows at the
/// top and the bottom are spoilt.
void advance_strip(Strip& strip, LifeRule rule, int generations);

}  // namespace tessera::apps::life
