// A task on a CPU worker: cuts its tile into strips, and finds what changed.
#include <cstring>
#include <functional>
#include <life/cpu_strip.hpp>
#include <numeric>

namespace tessera::apps::life {
namespace {

// A strip starts half a word before its result. With the low bytes first, that is a plain copy.
static_assert(std::endian::native == std::endian::little);
constexpr std::size_t margin_bytes = Strip::margin / 8;

const std::byte* bytes(const Word* words) { return reinterpret_cast<const std::byte*>(words); }

/// `part` is in words and rows. `words` is its width, as a constant where it can be, since the
/// compiler then copies a row with a few moves and no call.
void step_part(const Step& step, const GridView<const Word>& before, const GridView<Word>& after,
               const Rect& part, auto words) {
  const Point corner{part.left * word_bits - Strip::margin, part.top - step.generations};
  Strip strip;
  strip.height = part.height() + 2 * step.generations;
  strip.habitable = {step.habitable.left - corner.x, step.habitable.top - corner.y,
                     step.habitable.right - corner.x, step.habitable.bottom - corner.y};

  strip.lines[0] = strip.lines[strip.height + 1] = {};
  for (Index y = 0; y < strip.height; ++y) {
    std::fill_n(strip.row(y), Strip::words, 0);
    std::memcpy(strip.row(y), bytes(&before(part.left, corner.y + y)) - margin_bytes,
                words * sizeof(Word) + 2 * margin_bytes);
  }
  advance_strip(strip, step.rule, step.generations);
  for (Index y = part.top; y < part.bottom; ++y) {
    std::memcpy(&after(part.left, y), bytes(strip.row(y - corner.y)) + margin_bytes,
                words * sizeof(Word));
  }
}

/// The part of the tile, in words and rows, that life can reach during the step.
Rect within_reach(const Step& step, const GridView<const Word>& before) {
  const auto is_dead = [&](Index y) {
    return std::reduce(before.row(y) - 1, before.row(y) + before.width() + 1, Word{0},
                       std::bit_or{}) == 0;
  };
  Index top = -step.generations;
  Index bottom = before.height() + step.generations;
  while (top < bottom && is_dead(top)) ++top;
  while (top < bottom && is_dead(bottom - 1)) --bottom;
  return {0, std::max<Index>(top - step.generations, 0), before.width(),
          std::min(bottom + step.generations, before.height())};
}

void clear_rows(const GridView<Word>& tile, Index top, Index bottom) {
  if (tile.row_stride() == tile.width()) {
    std::fill(tile.row(top), tile.row(bottom), 0);
  } else {
    for (Index y = top; y < bottom; ++y) std::fill_n(tile.row(y), tile.width(), 0);
  }
}

/// Searches inwards from each side, so that a busy tile costs only a few comparisons.
Report survey(const GridView<const Word>& before, const GridView<Word>& after, const Rect& reach,
              Word last_bits) {
  const Index last = after.width() - 1;
  const auto changed = [&](Index x, Index y) {
    return ((before(x, y) ^ after(x, y)) & (x == last ? last_bits : ~Word{0})) != 0;
  };
  const auto row_changed = [&](Index y) {
    return changed(last, y) || !std::equal(after.row(y), after.row(y) + last, before.row(y));
  };
  Rect change = reach;
  const auto column_changed = [&](Index x) {
    for (Index y = change.top; y < change.bottom; ++y) {
      if (changed(x, y)) return true;
    }
    return false;
  };

  Report report;
  while (!change.empty() && !row_changed(change.top)) ++change.top;
  if (!change.empty()) {
    while (!row_changed(change.bottom - 1)) --change.bottom;
    while (!column_changed(change.left)) ++change.left;
    while (!column_changed(change.right - 1)) --change.right;
    report.note_change(change.left, change.top, after);
    report.note_change(change.right - 1, change.bottom - 1, after);
  }
  Word any = 0;
  for (Index y = reach.top; y < reach.bottom && any == 0; ++y) {
    for (Index x = 0; x <= last; ++x) any |= after(x, y);
  }
  report.alive = any != 0 ? 1 : 0;
  return report;
}

}  // namespace

void cpu_step(const Step& step, GridView<const Word> before, GridView<Word> after, Report& report) {
  const Rect reach = within_reach(step, before);
  clear_rows(after, 0, reach.top);
  clear_rows(after, reach.bottom, after.height());
  for (Index top = reach.top; top < reach.bottom; top += Strip::most_result_rows) {
    for (Index left = 0; left < after.width(); left += Strip::result_words) {
      const Rect part{left, top, std::min(left + Strip::result_words, after.width()),
                      std::min(top + Strip::most_result_rows, reach.bottom)};
      if (part.width() == Strip::result_words) {
        step_part(step, before, after, part, std::integral_constant<Index, Strip::result_words>{});
      } else {
        step_part(step, before, after, part, part.width());
      }
    }
  }
  const Index last = after.width() - 1;
  const Word last_bits = bits_between(last, 0, step.width);
  if (last_bits != ~Word{0}) {
    for (Index y = reach.top; y < reach.bottom; ++y) after(last, y) &= last_bits;
  }
  report = survey(before, after, reach, last_bits);
}

void cpu_stitch(const Patch& patch, GridView<const Word> source, GridView<Word> window) {
  const Patch local = patch;  // The compiler cannot tell that the stores below leave it alone.
  Index x = local.first_word();
  if (local.shift.x == 0 && local.target.left == 0) {
    x = local.target.right / word_bits;
    for (Index y = local.target.top; y < local.target.bottom; ++y) {
      std::copy_n(source.row(y + local.shift.y), x, window.row(y));
    }
  }
  for (; x < local.end_word(); ++x) {
    for (Index y = local.target.top; y < local.target.bottom; ++y) {
      window(x, y) |= local.word(source, x, y);
    }
  }
}

}  // namespace tessera::apps::life
