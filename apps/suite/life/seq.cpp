// The plain variant: every live cell adds itself to its neighbours' tallies.
#include <life/life.hpp>
#include <optional>

namespace tessera::apps::life {
namespace {

/// For each cell, twice its live neighbours, plus one if it is alive. Cells are kept in small
/// squares, so that most are found without a search.
class Tallies {
 public:
  std::uint8_t& operator[](Point cell) {
    const Point corner{floor_divide(cell.x, side) * side, floor_divide(cell.y, side) * side};
    if (last_ == nullptr || corner != last_corner_) {
      last_ = &squares_[corner];
      last_corner_ = corner;
    }
    return (*last_)[(cell.y - corner.y) * side + (cell.x - corner.x)];
  }

  void for_each(auto visit) const {
    for (const auto& [corner, square] : squares_) {
      for (Index i = 0; i < side * side; ++i) {
        if (square[i] != 0) visit(Point{corner.x + i % side, corner.y + i / side}, square[i]);
      }
    }
  }

 private:
  static constexpr Index side = 32;
  using Square = std::array<std::uint8_t, side * side>;

  std::map<Point, Square> squares_;
  Square* last_ = nullptr;
  Point last_corner_;
};

/// Where a coordinate lies on a board, or nothing if it is beyond a dead edge.
std::optional<Index> on_board(Index coordinate, Index side, bool torus) {
  if (side == 0 || (coordinate >= 0 && coordinate < side)) return coordinate;
  return torus ? std::optional((coordinate + side) % side) : std::nullopt;
}

Cells next_generation(const Cells& cells, const io::LifeUniverse& universe) {
  const LifeBoard& board = universe.board;
  Tallies tallies;
  cells.for_each([&](Point cell) {
    for (Index dy = -1; dy <= 1; ++dy) {
      for (Index dx = -1; dx <= 1; ++dx) {
        const auto x = on_board(cell.x + dx, board.width, board.torus);
        const auto y = on_board(cell.y + dy, board.height, board.torus);
        if (x && y) tallies[{*x, *y}] += dx == 0 && dy == 0 ? 1 : 2;
      }
    }
  });
  Cells next;
  tallies.for_each([&](Point cell, unsigned tally) {
    const unsigned counts = tally % 2 == 1 ? universe.rule.survival : universe.rule.birth;
    if (((counts >> (tally / 2)) & 1U) != 0) next.add(cell, 1);
  });
  return next;
}

}  // namespace

void run_seq(State& state, kit::Run& run) {
  for (Index step = 0; step < state.steps; ++step) {
    run.progress(static_cast<double>(step), static_cast<double>(state.steps));
    run.frame(step);
    state.pattern.cells = next_generation(state.pattern.cells, state.pattern.universe);
  }
}

}  // namespace tessera::apps::life
