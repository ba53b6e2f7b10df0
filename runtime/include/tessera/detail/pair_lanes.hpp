// The pair helper's loops for cores. A group of bodies lies across the lanes of vectors, and meets
// other bodies one at a time. The user's function is plain scalar code in a loop over the lanes,
// which the compiler vectorises. The number of lanes is fixed, so no sum depends on the processor.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <tessera/detail/pair_job.hpp>
#include <tessera/vectorised.hpp>
#include <utility>

// A loop that GCC unrolls first is seldom vectorised afterwards.
#if defined(__clang__) || defined(__CUDACC__)
#define TESSERA_DETAIL_LANE_LOOP TESSERA_INDEPENDENT_ITERATIONS
#else
#define TESSERA_DETAIL_LANE_LOOP _Pragma("GCC unroll 1") TESSERA_INDEPENDENT_ITERATIONS
#endif

namespace tessera::detail {

template <class Member>
struct PairSignature;
template <class Class, class B, class S, class... OnB, bool nothrow>
struct PairSignature<void (Class::*)(const B&, const B&, S&, OnB&...) const noexcept(nothrow)> {
  using Body = B;
  using Sum = S;
  static constexpr bool mutual = sizeof...(OnB) == 1;
};

template <class Interaction>
concept PairInteraction = requires { PairSignature<decltype(&Interaction::operator())>::mutual; };
template <class Interaction>
using PairTypes = PairSignature<decltype(&Interaction::operator())>;

/// Adds what `b` does to `a`, for either form of interaction.
template <class Interaction, class Body, class Sum>
TESSERA_HOST_DEVICE void act_on(const Interaction& interaction, const Body& a, const Body& b,
                                Sum& on_a) {
  if constexpr (PairTypes<Interaction>::mutual) {
    Sum unused{};
    interaction(a, b, on_a, unused);
  } else {
    interaction(a, b, on_a);
  }
}

struct NoUpdate {};

template <class Update, class Body, class Sum>
TESSERA_HOST_DEVICE void apply_update(const Update& update, Body& body, const Sum& sum,
                                      [[maybe_unused]] Index step) {
  if constexpr (std::is_invocable_v<const Update&, Body&, const Sum&, Index>) {
    update(body, sum, step);
  } else if constexpr (!std::is_same_v<Update, NoUpdate>) {
    update(body, sum);
  }
}

/// What has the members x, y and perhaps z: the body's `position`, or else the body.
template <class Body>
constexpr auto& position_of(Body& body) {
  if constexpr (requires { body.position.x; }) {
    return body.position;
  } else {
    return body;
  }
}

template <class Body>
inline constexpr bool has_z = requires(Body body) { position_of(body).z; };

template <class Body>
TESSERA_HOST_DEVICE std::uint32_t place_body(const CellGrid& grid, Body& body) {
  auto& at = position_of(body);
  bool finite = at.x - at.x == 0 && at.y - at.y == 0;  // NOLINT(misc-redundant-expression)
  int row = grid.place(1, at.y);
  if constexpr (has_z<Body>) {
    finite = finite && at.z - at.z == 0;  // NOLINT(misc-redundant-expression)
    row += grid.count.y * grid.place(2, at.z);
  }
  return finite ? row * grid.count.x + grid.place(0, at.x) : CellGrid::nowhere;
}

template <class Body>
TESSERA_HOST_DEVICE Body shifted(Body body, const Vec3<double>& shift) {
  auto& at = position_of(body);
  using Real = decltype(at.x + at.y);
  at.x += static_cast<Real>(shift.x);
  at.y += static_cast<Real>(shift.y);
  if constexpr (has_z<Body>) at.z += static_cast<Real>(shift.z);
  return body;
}

template <class Body>
TESSERA_HOST_DEVICE bool within(const Body& a, const Body& b, double cutoff) {
  const auto& from = position_of(a);
  const auto& to = position_of(b);
  using Real = decltype(to.x - from.x);
  const Real dx = to.x - from.x;
  const Real dy = to.y - from.y;
  Real square = std::fma(dy, dy, dx * dx);
  if constexpr (has_z<Body>) square = std::fma(to.z - from.z, to.z - from.z, square);
  return square < static_cast<Real>(cutoff * cutoff);
}

template <class T>
using WordOf = std::conditional_t<alignof(T) >= 8, std::uint64_t, std::uint32_t>;

/// `count` objects, stored word by word so that each member of theirs is a vector.
template <class T, int count>
class Lanes {
 public:
  [[nodiscard]] T get(int lane) const {
    T value;
    for_each_word([&](std::size_t k) {
      std::memcpy(reinterpret_cast<char*>(&value) + k * sizeof(Word), &words_[k][lane],
                  sizeof(Word));
    });
    return value;
  }

  /// `put` if it is `wanted`, with no branch.
  void put_if(bool wanted, int lane, const T& value) {
    const Word mask = -Word{wanted};
    for_each_word([&](std::size_t k) {
      Word word;
      std::memcpy(&word, reinterpret_cast<const char*>(&value) + k * sizeof(Word), sizeof(Word));
      words_[k][lane] = (word & mask) | (words_[k][lane] & ~mask);
    });
  }

  void fill(const T& value) {
    for (int lane = 0; lane < count; ++lane) put(lane, value);
  }
  /// Spare lanes repeat the last object, so that the user's function sees only real ones.
  void load(const T* values, Index available) {
    for (int lane = 0; lane < count; ++lane)
      put(lane, values[std::min<Index>(lane, available - 1)]);
  }
  void store(T* values, Index available) const {
    for (int lane = 0; lane < std::min<Index>(count, available); ++lane) values[lane] = get(lane);
  }

  void put(int lane, const T& value) {
    for_each_word([&](std::size_t k) {
      std::memcpy(&words_[k][lane], reinterpret_cast<const char*>(&value) + k * sizeof(Word),
                  sizeof(Word));
    });
  }

 private:
  using Word = WordOf<T>;
  static constexpr std::size_t words = sizeof(T) / sizeof(Word);  // NOLINT(*-sizeof-expression)

  static void for_each_word(const auto& visit) {
    [&]<std::size_t... k>(std::index_sequence<k...>) {
      (visit(k), ...);
    }(std::make_index_sequence<words>{});
  }

  alignas(64) Word words_[words][count];
};

template <class Body>
inline constexpr int lanes_of = 64 / sizeof(WordOf<Body>);

/// Adds what the bodies of `b` do to those of `a`. If they are one tile, no body meets itself.
template <class Interaction, class Body, class Sum>
void one_way(const Interaction interaction, std::span<const Body> a, Sum* on_a,
             std::span<const Body> b) {
  constexpr int lanes = lanes_of<Body>;
  using Lane = WordOf<Body>;
  for (Index first = 0; first < std::ssize(a); first += lanes) {
    Lanes<Body, lanes> group;
    Lanes<Sum, lanes> sums;
    group.load(&a[first], std::ssize(a) - first);
    sums.load(on_a + first, std::ssize(a) - first);
    const Index own = a.data() == b.data() ? first : std::ssize(b);
    for (Index j = 0; j < std::ssize(b); ++j) {
      const Body other = b[j];
      const auto self = static_cast<Lane>(j - own);
      TESSERA_DETAIL_LANE_LOOP
      for (Lane lane = 0; lane < lanes; ++lane) {
        Sum sum = sums.get(lane);
        act_on(interaction, group.get(lane), other, sum);
        sums.put_if(lane != self, lane, sum);
      }
    }
    sums.store(on_a + first, std::ssize(a) - first);
  }
}

/// Adds what the bodies of `a` and `b` do to each other. If they are one tile, each pair once.
template <class Interaction, class Body, class Sum>
void both_ways(const Interaction interaction, std::span<const Body> a, Sum* on_a,
               std::span<const Body> b, Sum* on_b) {
  constexpr int lanes = lanes_of<Body>;
  using Lane = WordOf<Body>;
  // Each body of a block of `b` has a sum for each lane. Those stay in the first level of cache.
  constexpr Index block = std::max<Index>(lanes, 16384 / sizeof(Lanes<Sum, lanes>) / lanes * lanes);
  const bool same = a.data() == b.data();
  Lanes<Sum, lanes> reactions[block];
  for (Index begin = 0; begin < std::ssize(b); begin += block) {
    const Index end = std::min(begin + block, std::ssize(b));
    for (Index j = begin; j < end; ++j) reactions[j - begin].fill(Sum{});
    for (Index first = 0; first < (same ? end : std::ssize(a)); first += lanes) {
      const Index available = std::ssize(a) - first;
      Lanes<Body, lanes> group;
      Lanes<Sum, lanes> sums;
      group.load(&a[first], available);
      sums.load(on_a + first, available);
      const auto meet = [&](Index j, const auto& wanted) {
        const Body other = b[j];
        Lanes<Sum, lanes>& reaction = reactions[j - begin];
        TESSERA_DETAIL_LANE_LOOP
        for (Lane lane = 0; lane < lanes; ++lane) {
          Sum on_own = sums.get(lane);
          Sum on_other = reaction.get(lane);
          interaction(group.get(lane), other, on_own, on_other);
          sums.put_if(wanted(lane), lane, on_own);
          reaction.put_if(wanted(lane), lane, on_other);
        }
      };
      Index j = same ? std::max(begin, first + 1) : begin;
      for (; j < end && (same ? j - first : available) < lanes; ++j) {
        const auto used = static_cast<Lane>(same ? j - first : available);
        meet(j, [used](Lane lane) { return lane < used; });
      }
      for (; j < end; ++j) meet(j, [](Lane /*lane*/) { return true; });
      sums.store(on_a + first, available);
    }
    for (Index j = begin; j < end; ++j) {
      Sum total = on_b[j];
      for (int lane = 0; lane < lanes; ++lane) total += reactions[j - begin].get(lane);
      on_b[j] = total;
    }
  }
}

/// Sets the sums of one group from the bodies of `runs` that are within the cutoff.
template <class Interaction, class Body, class Sum>
void nearby(const Interaction interaction, std::span<const Body> a, Sum* on_a,
            std::span<const BodyRun> runs, double cutoff) {
  constexpr int lanes = lanes_of<Body>;
  using Lane = WordOf<Body>;
  Lanes<Body, lanes> group;
  Lanes<Sum, lanes> sums;
  group.load(a.data(), std::ssize(a));
  sums.fill(Sum{});
  for (const BodyRun run : runs) {
    const auto* bodies = static_cast<const Body*>(run.bodies);
    const bool holds_group =
        !std::less{}(a.data(), bodies) && std::less{}(a.data(), bodies + run.count);
    const Index own = holds_group ? a.data() - bodies : run.count;
    for (Index j = 0; j < run.count; ++j) {
      const Body other = shifted(bodies[j], run.shift);
      const auto self = static_cast<Lane>(j - own);
      TESSERA_DETAIL_LANE_LOOP
      for (Lane lane = 0; lane < lanes; ++lane) {
        const Body body = group.get(lane);
        Sum sum = sums.get(lane);
        act_on(interaction, body, other, sum);
        const bool near = within(body, other, cutoff);
        sums.put_if(near & (lane != self), lane, sum);
      }
    }
  }
  sums.store(on_a, std::ssize(a));
}

}  // namespace tessera::detail
