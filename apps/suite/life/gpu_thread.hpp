// One GPU thread's share of a task. It has no CUDA in it, so that tests can run it on the host.
//
// A thread keeps one word of some rows in registers for all the generations. The lanes of a warp
// lie side by side and pass bits by shuffles; the warps of a block lie one below another and pass
// rows through shared memory. The block's outer lanes and rows are its halo.
#pragma once

#include <life/step.hpp>

#ifdef __CUDA_ARCH__
#define TESSERA_LIFE_UNROLL _Pragma("unroll")
#else
#define TESSERA_LIFE_UNROLL
#endif

namespace tessera::apps::life::gpu {

#include <life/logic-inl.hpp>

inline constexpr int lanes = 32;
inline constexpr int warps = 16;
/// More rows recompute less of a halo, until the block's 128 registers a thread run out.
inline constexpr int rows_a_thread = 24;

inline constexpr Index result_words = lanes - 2;
constexpr Index result_rows(const Step& step) {
  return warps * rows_a_thread - 2 * step.generations;
}

/// The blocks that cover a tile.
inline Point count_blocks(const Step& step, const GridView<Word>& tile) {
  return {ceil_divide(tile.width(), result_words), ceil_divide(tile.height(), result_rows(step))};
}

/// Each warp's first and last row.
struct Edges {
  Word top[warps][lanes];
  Word bottom[warps][lanes];
};

/// The nearer halves of the words to the left and the right.
struct Beside {
  std::uint32_t left;
  std::uint32_t right;
};

class Thread {
 public:
  TESSERA_LIFE_INLINE Thread(const Step& step, const GridView<const Word>& before, Point block,
                             int warp, int lane)
      : warp_(warp),
        lane_(lane),
        x_(block.x * result_words + lane - 1),
        block_top_(block.y * result_rows(step)),
        top_(block_top_ - step.generations + warp * rows_a_thread),
        habitable_bits_(bits_between(x_, step.habitable.left, step.habitable.right)) {
    TESSERA_LIFE_UNROLL
    for (int i = 0; i < rows_a_thread; ++i) {
      const Index y = top_ + i;
      const bool exists = x_ <= before.width() && y < before.height() + step.generations;
      rows_[i + 1] = exists ? before(x_, y) : 0;
      if (y < step.habitable.top || y >= step.habitable.bottom) barren_rows_ |= 1U << i;
    }
  }

  [[nodiscard]] TESSERA_LIFE_INLINE bool has_life() const {
    Word any = 0;
    TESSERA_LIFE_UNROLL
    for (int i = 1; i <= rows_a_thread; ++i) any |= rows_[i];
    return any != 0;
  }

  // A generation is `publish`, a barrier, `fetch`, and `advance`.

  TESSERA_LIFE_INLINE void publish(Edges& edges) const {
    edges.top[warp_][lane_] = rows_[1];
    edges.bottom[warp_][lane_] = rows_[rows_a_thread];
  }

  TESSERA_LIFE_INLINE void fetch(const Edges& edges) {
    rows_[0] = warp_ > 0 ? edges.bottom[warp_ - 1][lane_] : 0;
    rows_[rows_a_thread + 1] = warp_ + 1 < warps ? edges.top[warp_ + 1][lane_] : 0;
  }

  /// `beside(i, row(i))` gives what the neighbouring lanes had as `row(i)` before this call.
  template <class Rule, class Shuffle>
  TESSERA_LIFE_INLINE void advance(const Rule& rule, const Shuffle& beside) {
    Row<Word> above = summed(rows_[0], beside(0, rows_[0]));
    Row<Word> here = summed(rows_[1], beside(1, rows_[1]));
    TESSERA_LIFE_UNROLL
    for (int i = 1; i <= rows_a_thread; ++i) {
      const Row<Word> below = summed(rows_[i + 1], beside(i + 1, rows_[i + 1]));
      rows_[i] = next_cells(rule, above, here, below);
      above = here;
      here = below;
    }
    if (barren_rows_ != 0 || habitable_bits_ != ~Word{0}) {
      TESSERA_LIFE_UNROLL
      for (int i = 0; i < rows_a_thread; ++i) {
        rows_[i + 1] &= ((barren_rows_ >> i) & 1U) != 0 ? 0 : habitable_bits_;
      }
    }
  }

  /// Writes the rows that are not halo.
  [[nodiscard]] TESSERA_LIFE_INLINE Report store(const Step& step,
                                                 const GridView<const Word>& before,
                                                 const GridView<Word>& after) const {
    Report report;
    if (lane_ == 0 || lane_ == lanes - 1 || x_ >= after.width()) return report;
    const Word own_bits = bits_between(x_, 0, step.width);
    const Index block_bottom = std::min(block_top_ + result_rows(step), after.height());
    TESSERA_LIFE_UNROLL
    for (int i = 0; i < rows_a_thread; ++i) {
      const Index y = top_ + i;
      if (y < block_top_ || y >= block_bottom) continue;
      const Word cells = rows_[i + 1] & own_bits;
      if (cells != (before(x_, y) & own_bits)) report.note_change(x_, y, after);
      if (cells != 0) report.alive = 1;
      after(x_, y) = cells;
    }
    return report;
  }

  [[nodiscard]] Word row(int i) const { return rows_[i]; }

 private:
  /// The 32 bits from bit `shift` on of the pair `high`:`low`: one instruction on a GPU.
  static TESSERA_LIFE_INLINE Word funnel(std::uint32_t low, std::uint32_t high, unsigned shift) {
    return (low >> shift) | (high << (32 - shift));
  }

  static TESSERA_LIFE_INLINE Row<Word> summed(Word cells, Beside beside) {
    const auto low = static_cast<std::uint32_t>(cells);
    const auto high = static_cast<std::uint32_t>(cells >> 32U);
    return {cells, add(funnel(beside.left, low, 31) | funnel(low, high, 31) << 32U, cells,
                       funnel(low, high, 1) | funnel(high, beside.right, 1) << 32U)};
  }

  int warp_;
  int lane_;
  Index x_;
  Index block_top_;
  Index top_;
  Word habitable_bits_;
  unsigned barren_rows_ = 0;
  Word rows_[rows_a_thread + 2] = {};  // The first and the last are the neighbouring warps'.
};

}  // namespace tessera::apps::life::gpu
