// Rules of Life's family, and the boards that a rule's name can carry, as in "B3/S23:T31,20".
#pragma once

#include <string>
#include <string_view>
#include <tessera/geometry.hpp>

namespace tessera::io {

/// No size, position or run may exceed this, so that sums of them cannot overflow.
inline constexpr Index largest_distance = 1'000'000'000'000'000;

/// Bit n says what becomes of a cell with n live neighbours. The default is Conway's Life.
struct LifeRule {
  unsigned birth = 0b1000;
  unsigned survival = 0b1100;

  friend constexpr bool operator==(LifeRule, LifeRule) = default;
};

/// Its first cell is (0, 0). A side of 0 is unbounded, so the default is the whole plane.
struct LifeBoard {
  Index width = 0;
  Index height = 0;
  bool torus = false;  ///< Otherwise the cells beyond its edges are dead for ever.

  friend constexpr bool operator==(const LifeBoard&, const LifeBoard&) = default;
};

struct LifeUniverse {
  LifeRule rule{};
  LifeBoard board{};
};

/// Takes "B3/S23", "s23/b3", "B3S23", "23/3" and "Life", each with ":TW,H" for a torus or ":PW,H"
/// for a board with dead edges. Throws an `Error` that names the cause for anything else.
LifeUniverse parse_rule(std::string_view text);

std::string rule_name(const LifeUniverse& universe);

}  // namespace tessera::io
