// Highway compiles this file once for each instruction set.
#include <life/cpu_strip.hpp>

// A row is an array of vectors, which those of unknown size cannot form.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "life/cpu_strip.cpp"
#include <hwy/foreach_target.h>
// This one must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::apps::life::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<Word, Strip::words>;
using Vector = hn::Vec<Tag>;
constexpr Index lanes = hn::MaxLanes(Tag{});
constexpr Index vectors_a_row = Strip::words / lanes;

HWY_INLINE Vector operator~(Vector a) { return hn::Not(a); }

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
constexpr bool has_gates = true;

template <unsigned table>
HWY_INLINE Vector gate(Vector a, Vector b, Vector c) {
  return {_mm512_ternarylogic_epi64(a.raw, b.raw, c.raw, table)};
}
#else
constexpr bool has_gates = false;
#endif

#include <life/logic-inl.hpp>

/// The 64 bits from bit `shift` on of the pair `high`:`low`.
template <int shift>
HWY_INLINE Vector funnel(Vector low, Vector high) {
  if constexpr (has_gates) {
    return hn::RotateRight<shift>(choose(hn::Set(Tag{}, (Word{1} << shift) - 1), high, low));
  } else {
    return hn::ShiftRight<shift>(low) | hn::ShiftLeft<word_bits - shift>(high);
  }
}

HWY_INLINE Row<Vector> load_row(const Word* words) {
  const Vector cells = hn::Load(Tag{}, words);
  return {cells, add(funnel<word_bits - 1>(hn::LoadU(Tag{}, words - 1), cells), cells,
                     funnel<1>(cells, hn::LoadU(Tag{}, words + 1)))};
}

/// One generation of the rows from `top` up to `bottom`. The old rows that are still needed are in
/// registers, so it can work in place.
template <bool walled, class Rule>
HWY_NOINLINE void sweep(Strip& strip, const Rule rule, const Strip::Line& habitable, Index top,
                        Index bottom) {
  Row<Vector> above[vectors_a_row];
  Row<Vector> here[vectors_a_row];
  // Unless these loops are unrolled early, GCC keeps the rows in memory, at half the speed.
#pragma GCC unroll 8
  for (Index i = 0; i < vectors_a_row; ++i) {
    above[i] = load_row(strip.row(top - 1) + i * lanes);
    here[i] = load_row(strip.row(top) + i * lanes);
  }
  Word* const end = strip.row(bottom);
  for (Word* row = strip.row(top); row != end; row += Strip::words) {
#pragma GCC unroll 8
    for (Index i = 0; i < vectors_a_row; ++i) {
      const Row<Vector> below = load_row(row + Strip::words + i * lanes);
      Vector next = next_cells(rule, above[i], here[i], below);
      if constexpr (walled) next = next & hn::Load(Tag{}, &habitable.bits[i * lanes]);
      hn::Store(next, Tag{}, row + i * lanes);
      above[i] = here[i];
      here[i] = below;
    }
  }
}

HWY_INLINE bool is_dead(const Word* row) {
  Vector any = hn::Zero(Tag{});
  for (Index i = 0; i < Strip::words; i += lanes) any = any | hn::Load(Tag{}, row + i);
  return hn::AllTrue(Tag{}, any == hn::Zero(Tag{}));
}

template <class Rule>
void advance_with(Strip& strip, const Rule& rule, int generations) {
  const Rect& room = strip.habitable;
  const bool walled = room.left > 0 || room.right < Strip::words * word_bits;
  Strip::Line habitable;
  for (Index x = 0; x < Strip::words; ++x) {
    habitable.bits[x] = bits_between(x, room.left, room.right);
  }

  // Only the live rows and the one beyond them can change.
  Index top = 0;
  Index bottom = strip.height;
  for (Index generation = 1; generation <= generations; ++generation) {
    while (top < bottom && is_dead(strip.row(top))) ++top;
    while (top < bottom && is_dead(strip.row(bottom - 1))) --bottom;
    if (top == bottom) return;
    top = std::max({top - 1, generation, room.top});
    bottom = std::min({bottom + 1, strip.height - generation, room.bottom});
    if (top >= bottom) return;
    if (walled) {
      sweep<true>(strip, rule, habitable, top, bottom);
    } else {
      sweep<false>(strip, rule, habitable, top, bottom);
    }
  }
}

void advance(Strip& strip, LifeRule rule, int generations) {
  if (rule == LifeRule{}) {
    advance_with(strip, Conway{}, generations);
  } else {
    advance_with(strip, AnyRule<Vector>(rule, hn::Zero(Tag{}), ~hn::Zero(Tag{})), generations);
  }
}

}  // namespace tessera::apps::life::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera::apps::life {

HWY_EXPORT(advance);

void advance_strip(Strip& strip, LifeRule rule, int generations) {
  HWY_DYNAMIC_DISPATCH(advance)(strip, rule, generations);
}

}  // namespace tessera::apps::life
#endif
