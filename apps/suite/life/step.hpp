// What one task does: several generations of one tile. Shared by the CPU's and the GPU's kernels.
#pragma once

#include <algorithm>
#include <io/cells.hpp>
#include <io/life_rule.hpp>
#include <string>
#include <tessera/kernel.hpp>
#include <tessera/views.hpp>

struct CUstream_st;

#define TESSERA_LIFE_INLINE TESSERA_HOST_DEVICE inline __attribute__((always_inline))

namespace tessera::apps::life {

using io::bits_between;
using io::ceil_divide;
using io::floor_divide;
using io::LifeRule;
using io::Point;
using io::Rect;
using io::Word;
using io::word_bits;

/// The most generations in a task. More would save memory traffic but recompute a deeper halo, and
/// the kernels allow 32. A tile that is the same after a task is left out of the next, so 30 also
/// makes the common periods free: 2, 3, 5, 6, 10, 15 and 30.
inline constexpr int most_generations = 30;

/// Positions are in cells, from the tile's first.
struct Step {
  LifeRule rule{};
  int generations = 0;
  Index width = 0;   ///< The bits of the last word beyond it are left clear.
  Rect habitable{};  ///< Cells outside it stay dead: they are beyond the edge of the board.
};

/// What a task found. Each field is a maximum, so zeros mean nothing and findings merge by `max`.
struct Report {
  /// The cells that changed lie within these distances of each side, in words and rows.
  int from_left = 0;
  int from_right = 0;
  int from_top = 0;
  int from_bottom = 0;
  int alive = 0;  ///< 1 if the tile has a live cell.

  TESSERA_HOST_DEVICE void note_change(Index x, Index y, const GridView<Word>& tile) {
    from_left = std::max(from_left, static_cast<int>(x + 1));
    from_right = std::max(from_right, static_cast<int>(tile.width() - x));
    from_top = std::max(from_top, static_cast<int>(y + 1));
    from_bottom = std::max(from_bottom, static_cast<int>(tile.height() - y));
  }
  friend bool operator==(const Report&, const Report&) = default;
};

/// Where the grid cannot supply a halo, a *window* is stitched together from patches of tiles.
struct Patch {
  Rect target{};  ///< In cells, from the first cell of the window's own tile.
  Point shift{};  ///< Added to a cell of the target, it gives the cell of the source.

  [[nodiscard]] constexpr Index first_word() const { return floor_divide(target.left, word_bits); }
  [[nodiscard]] constexpr Index end_word() const { return ceil_divide(target.right, word_bits); }

  /// Its share of word (x, y) of the window.
  [[nodiscard]] TESSERA_HOST_DEVICE Word word(const GridView<const Word>& source, Index x,
                                              Index y) const {
    const Index first = x + (shift.x >> 6);
    const Index offset = shift.x & (word_bits - 1);
    const Word* row = source.row(y + shift.y);
    Word bits = first >= 0 ? row[first] >> offset : 0;
    if (offset != 0 && first + 1 < source.width()) bits |= row[first + 1] << (word_bits - offset);
    return bits & bits_between(x, target.left, target.right);
  }
};

// `before` has a halo of one word at each side, and of `step.generations` rows above and below.

void cpu_step(const Step& step, GridView<const Word> before, GridView<Word> after, Report& report);
/// Adds a patch to a window that started as zeros.
void cpu_stitch(const Patch& patch, GridView<const Word> source, GridView<Word> window);

/// The same for a GPU, as the module `life_cuda` exports them.
struct GpuKernels {
  void (*step)(CUstream_st*, const Step&, GridView<const Word> before, GridView<Word> after,
               Report* report);
  void (*clear)(CUstream_st*, void* memory, std::size_t bytes);
  void (*stitch)(CUstream_st*, const Patch&, GridView<const Word> source, GridView<Word> window);
};
extern "C" const GpuKernels* tessera_life_gpu_kernels();

/// The same for an OpenCL device. They are compiled for the rule.
class OpenclKernels {
 public:
  OpenclKernels(OpenclContext& context, const LifeRule& rule);

  void step(const Step& step, GridView<const Word> before, GridView<Word> after, Report* report);
  void clear(void* memory, std::size_t bytes);
  void stitch(const Patch& patch, GridView<const Word> from, GridView<Word> window);

 private:
  OpenclContext& context_;
  std::string options_;
};

}  // namespace tessera::apps::life
