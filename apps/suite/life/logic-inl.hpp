// One generation as logic on bits, for every cell of a word or a vector `V` at once.
//
// There is no include guard: each instruction set includes this in a namespace of its own, and so
// compiles it with its own instructions. It needs <life/step.hpp>.

// A gate is any function of three inputs, named by its truth table. AVX-512 and NVIDIA's GPUs do
// each in one instruction. Applying a formula to these three constants gives its table.
inline constexpr unsigned A = 0xF0;
inline constexpr unsigned B = 0xCC;
inline constexpr unsigned C = 0xAA;

/// Spells a table out in two-input operations, splitting on the first input.
template <unsigned table, class V, class... Others>
TESSERA_LIFE_INLINE V spell_out(V a, [[maybe_unused]] Others... others) {
  constexpr unsigned rows = 1U << sizeof...(Others);
  constexpr unsigned always = (1U << rows) - 1;
  constexpr unsigned if_clear = table & always;
  constexpr unsigned if_set = (table >> rows) & always;
  if constexpr (if_clear == 0 && if_set == always) {
    return a;
  } else if constexpr (if_clear == always && if_set == 0) {
    return ~a;
  } else if constexpr (if_clear == if_set) {
    return spell_out<if_set>(others...);
  } else if constexpr (if_clear == 0) {
    return a & spell_out<if_set>(others...);
  } else if constexpr (if_set == 0) {
    return ~a & spell_out<if_clear>(others...);
  } else if constexpr (if_clear == always) {
    return ~a | spell_out<if_set>(others...);
  } else if constexpr ((if_clear ^ if_set) == always) {
    return a ^ spell_out<if_clear>(others...);
  } else {
    return spell_out<if_clear>(others...) ^ (a & spell_out < if_clear ^ if_set > (others...));
  }
}

/// An instruction set that has the instruction declares an overload before including this file.
template <unsigned table, class V>
TESSERA_LIFE_INLINE V gate(V a, V b, V c) {
  return spell_out<table>(a, b, c);
}

template <class V>
TESSERA_LIFE_INLINE V choose(V condition, V yes, V no) {
  return gate < (A & B) | (~A & C) > (condition, yes, no);
}

/// A number from 0 to 3 for each cell.
template <class V>
struct Sum {
  V low;
  V high;
};

template <class V>
TESSERA_LIFE_INLINE Sum<V> add(V a, V b, V c) {
  return {gate < A ^ B ^ C > (a, b, c), gate < (A & B) | (A & C) | (B & C) > (a, b, c)};
}

/// Cells of one row, and how many are alive of each and the two beside it. A row is summed once,
/// and serves three rows of the next generation.
template <class V>
struct Row {
  V cells;
  Sum<V> sum;
};

// A rule gets the number alive in each 3×3 square, the middle cell included, in two parts:
// ones.low + 2 × (ones.high + twos.low) + 4 × twos.high.

/// B3/S23: alive if the square holds 3, or holds 4 and its middle is alive. No two gates can do it.
struct Conway {
  template <class V>
  TESSERA_LIFE_INLINE V operator()(V alive, Sum<V> ones, Sum<V> twos) const {
    // Set if the count is 2, 3 or above 5; so clear if it is 0, 1, 4 or 5.
    const V odd_pairs = gate < (A ^ B) | (A & B & C) > (ones.high, twos.low, twos.high);
    const V crowded_or_alive = choose(odd_pairs, twos.high, alive);
    // An even count under a live cell is not 0, so the second term means 4.
    return gate < (A & B & ~C) | (~A & ~B & C) > (ones.low, odd_pairs, crowded_or_alive);
  }
};

/// Any rule: the bits of the count pick from a table.
template <class V>
class AnyRule {
 public:
  TESSERA_LIFE_INLINE AnyRule(LifeRule rule, V none, V all) {
    for (unsigned count = 0; count < counts; ++count) {
      if_dead_[count] = ((rule.birth >> count) & 1U) != 0 ? all : none;
      if_alive_[count] = (((rule.survival << 1U) >> count) & 1U) != 0 ? all : none;
    }
  }

  TESSERA_LIFE_INLINE V operator()(V alive, Sum<V> ones, Sum<V> twos) const {
    const V two = ones.high ^ twos.low;
    const V four = gate < (A & B) ^ C > (ones.high, twos.low, twos.high);
    const V eight = gate < A & B & C > (ones.high, twos.low, twos.high);
    const V under_four = choose(two, pick(2, alive, ones.low), pick(0, alive, ones.low));
    const V from_four = choose(two, pick(6, alive, ones.low), pick(4, alive, ones.low));
    return choose(eight, pick(8, alive, ones.low), choose(four, from_four, under_four));
  }

 private:
  static constexpr unsigned counts = 10;

  /// The fate of cells whose count is `even` + `one`.
  [[nodiscard]] TESSERA_LIFE_INLINE V pick(unsigned even, V alive, V one) const {
    return choose(one, choose(alive, if_alive_[even + 1], if_dead_[even + 1]),
                  choose(alive, if_alive_[even], if_dead_[even]));
  }

  V if_dead_[counts];
  V if_alive_[counts];
};

template <class V, class Rule>
TESSERA_LIFE_INLINE V next_cells(const Rule& rule, const Row<V>& above, const Row<V>& here,
                                 const Row<V>& below) {
  return rule(here.cells, add(above.sum.low, here.sum.low, below.sum.low),
              add(above.sum.high, here.sum.high, below.sum.high));
}
