// Life patterns as run-length encoded text, the format of Golly and the LifeWiki.
#pragma once

#include <functional>
#include <io/cells.hpp>
#include <io/life_rule.hpp>
#include <io/text_file.hpp>

namespace tessera::io {

struct LifePattern {
  LifeUniverse universe{};
  Cells cells{};

  /// What an output shows: all of the board along a bounded axis, and the live cells along another.
  [[nodiscard]] Rect extent() const;
};

struct RleFile {
  LifePattern pattern{};
  /// Where the header's rectangle lies, grown if the cells go beyond it.
  Rect frame{};
};

/// Places the pattern as Golly does: where a `#CXRLE Pos=` line says, or else in the middle of a
/// board that the rule names, or else at (0, 0). Throws an `Error` with the file, line and cause.
RleFile read_rle(const TextFile& file);

/// Reading the text back gives the same rule, board and cells, in the same places.
void write_rle(const LifePattern& pattern, const std::function<void(std::string_view)>& write);

}  // namespace tessera::io
