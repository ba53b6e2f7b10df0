// The board as the runtime's data, and the tasks on it.
//
// A board that is small or full is two `Grid`s, before and after, whose tiles are read with their
// halos. The plane, and a board that is mostly empty, has two small grids for each tile that holds
// life and nothing elsewhere. There, and at the seam of a torus whose width is not whole words, a
// task stitches its halo together itself.
//
// Each rank has a run of a whole board's tiles. Tiles that come and go are dealt to the ranks in
// small squares, so that all get a share wherever the life is.
#pragma once

#include <array>
#include <life/life.hpp>
#include <memory>
#include <optional>
#include <tessera/tessera.hpp>
#include <unordered_map>

namespace tessera::apps::life {

/// How one axis is cut into tiles.
struct Axis {
  Index cells = 0;  ///< 0 if it is unbounded.
  bool wraps = false;
  Index tile = 0;

  /// Cells from `from` up to `to` that lie in one tile, where the first is cell `offset`.
  struct Stretch {
    Index from;
    Index to;
    Index tile;
    Index offset;
  };

  [[nodiscard]] Index tile_length(Index index) const {
    return cells == 0 ? tile : std::min(tile, cells - index * tile);
  }

  /// Cuts a range, which may go beyond the edges, where it passes from tile to tile.
  void for_each_stretch(Index from, Index to, auto visit) const {
    if (cells != 0 && !wraps) {
      from = std::max<Index>(from, 0);
      to = std::min(to, cells);
    }
    while (from < to) {
      const Index cell = cells == 0 ? from : from - floor_divide(from, cells) * cells;
      const Index index = floor_divide(cell, tile);
      const Index offset = cell - index * tile;
      const Index end = std::min(to, from + tile_length(index) - offset);
      visit(Stretch{from, end, index, offset});
      from = end;
    }
  }
};

struct Tile {
  Point index{};
  Rect area{};  ///< In cells.
  /// Pass p reads buffer p % 2, and writes the other.
  std::array<GridBlock<Word>, 2> buffers{};
  std::array<Grid<Word>, 2> grids{};  ///< Those that the buffers are tiles of.
  int rank = 0;
  Index last_pass = -1;  ///< The latest in which it was given a task.
};

class Tiles {
 public:
  struct Plan {
    Point tile{};                ///< In cells: multiples of 64.
    std::optional<Kind> only{};  ///< The kind of worker that takes every step, if one does.
    std::optional<int> rank{};   ///< Likewise, on the plane.
  };

  /// Hears the name of each grid that is made, and which cells it holds.
  using Placed = std::function<void(const std::string& name, const Rect& area)>;

  Tiles(Runtime& runtime, const io::LifePattern& pattern, const Plan& plan, Placed placed = {});

  /// The most generations that one pass may take.
  [[nodiscard]] int depth() const { return depth_; }

  /// Whether every rank has CPU workers.
  [[nodiscard]] bool has_cores() const { return has_cores_; }

  /// Calls `visit(Tile&)` for each tile that the area touches. Tiles that were absent are empty.
  void for_each_in(const Rect& area, auto visit) {
    y_.for_each_stretch(area.top, area.bottom, [&](const Axis::Stretch& rows) {
      x_.for_each_stretch(area.left, area.right, [&](const Axis::Stretch& columns) {
        visit(find_or_make({columns.tile, rows.tile}));
      });
    });
  }
  /// Frees a tile whose two buffers are empty.
  void forget(const Tile& tile) { tiles_.erase(Point{tile.index}); }

  /// Puts the cells into buffer 0, and returns rectangles that cover them.
  std::vector<Rect> scatter(Cells cells);
  void submit_step(const Tile& tile, Index pass, int generations, const Value<Report>& report);
  /// Waits for the cells that `passes` passes leave, which go to the first `receivers` ranks. Call
  /// it once, after `scatter`.
  [[nodiscard]] Cells gather(Index passes, int receivers);

 private:
  struct Hash {
    std::size_t operator()(Point point) const {
      return static_cast<std::size_t>(point.y) * 0x9E3779B97F4A7C15U + point.x;
    }
  };

  void label(const Grid<Word>& grid, const std::string& name, const Rect& area) const;
  [[nodiscard]] int rank_on_the_plane(Point index) const;
  Tile& find_or_make(Point index);
  void submit_stitched(const Tile& tile, Index pass, const Step& step, const Value<Report>& report);
  template <class Function, Mode mode, class Data>
  void on_host(std::string_view name, const Function& function, const Access<mode, Data>& access,
               int rank);

  Runtime& runtime_;
  Placed placed_;
  LifeRule rule_;
  Axis x_;
  Axis y_;
  int depth_ = most_generations;
  std::optional<Kind> only_;
  std::optional<int> only_rank_;
  bool has_cores_;
  std::array<Grid<Word>, 2> grids_;  // Empty handles if each tile has grids of its own.
  std::unordered_map<Point, Tile, Hash> tiles_;
  std::size_t tiles_that_fit_ = 0;
  // The result takes over the blocks of the first cells: on one thread, freeing them and making new
  // ones takes as long as a thousand generations on a GPU. A tile's tasks touch only its own
  // blocks.
  std::shared_ptr<Cells> pattern_;
  std::vector<Point> seeded_;  // The tiles that those blocks are in.
};

/// The module's kernels. Call it only where there is a GPU.
const GpuKernels& gpu_kernels();

}  // namespace tessera::apps::life
