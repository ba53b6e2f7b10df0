// Gravity between two tiles, each pair once. Highway compiles this file for each instruction set.
//
// A group of a few bodies of one tile, a row each, sweeps over a block of the other. From positions
// to force is a longer chain of instructions than a core can look ahead, so a sweep is a pipeline:
// it adds the forces of one group, while it finds 1 / r^3 for the next in three stages.
#include <algorithm>
#include <nbody/gravity.hpp>

// Arrays of vectors need vectors of a known size.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nbody/gravity_tiles.cpp"
#include <hwy/foreach_target.h>
// This one must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::apps::nbody::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr bool has_avx512 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;
constexpr bool has_avx2 = HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2;

/// x^(-3/2) in two stages, to within a few units of the last place.
template <class Real>
struct InverseCube {
  using Tag = hn::ScalableTag<Real>;
  using Vector = hn::Vec<Tag>;
  static constexpr bool is_double = sizeof(Real) == 8;

  static HWY_INLINE Vector all(double value) { return hn::Set(Tag{}, static_cast<Real>(value)); }

  /// With AVX2 the divider works beside the multipliers, and takes its share of the rows.
  static constexpr bool divides(Index row) {
    return has_avx2 ? (row == 1) != is_double : !has_avx512;
  }

  /// sqrt(x) for the divider, and otherwise an estimate of 1 / sqrt(x).
  static HWY_INLINE Vector root(Vector x, Index row) {
    if (divides(row)) return hn::Sqrt(x);
    if constexpr (!is_double) {
      return hn::ApproximateReciprocalSqrt(x);
    } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
      return Vector{_mm512_rsqrt14_pd(x.raw)};
#else
      using Bits = hn::RebindToUnsigned<Tag>;
      const auto half = hn::ShiftRight<1>(hn::BitCast(Bits{}, x));
      const Vector y = hn::BitCast(Tag{}, hn::Set(Bits{}, detail::root_guess) - half);
      const Vector h = x * y * y;
      Vector factor = all(detail::root_factor[0]);
      for (int k = 1; k < 4; ++k) factor = hn::MulAdd(factor, h, all(detail::root_factor[k]));
      return y * factor;
#endif
    }
  }

  /// An estimate is refined by the series of (1 - e)^(-3/2), with the terms that its bits need.
  static HWY_INLINE Vector finish(Vector x, Vector root, Index row) {
    if (divides(row)) return all(1) / (x * root);
    const Vector square = root * root;
    const Vector cube = square * root;
    const Vector e = hn::NegMulAdd(x, square, all(1));
    Vector series = all(1.875);
    if constexpr (has_avx512 && is_double) series = hn::MulAdd(e, all(2.1875), series);
    series = has_avx512 && !is_double ? all(1.5) : hn::MulAdd(e, series, all(1.5));
    return hn::MulAdd(cube * e, series, cube);
  }
};

template <class Real>
class Tiles {
 public:
  static void run(Real softening_squared, std::span<const Body<Real>> a,
                  std::span<const Body<Real>> b, Vec3<Real>* on_a, Vec3<Real>* on_b) {
    const bool same = a.data() == b.data();
    Tiles tiles;
    for (Index begin = 0; begin < std::ssize(b); begin += block) {
      const Index count = std::min(block, std::ssize(b) - begin);
      tiles.load(&b[begin], count);
      const auto own = same ? a.first(begin + count) : a;
      // The sweep before the first group only fills the pipeline.
      for (Index i = -rows; i < std::ssize(own); i += rows) {
        const Index first_wanted = same ? i + 1 - begin : -rows;
        const Index from = std::max<Index>(first_wanted, 0) / lanes * lanes;
        const Index used = i < 0 ? 0 : std::min(rows, std::ssize(own) - i);
        tiles.drop_cubes(used, first_wanted, from, count);
        Vec3<Real> sums[rows];
        tiles.sweep(own, i, from, count, softening_squared, sums);
        for (Index row = 0; row < used; ++row) on_a[i + row] += sums[row];
      }
      for (Index j = 0; j < count; ++j) {
        on_b[begin + j] += Vec3<Real>{tiles.sum_[0][j], tiles.sum_[1][j], tiles.sum_[2][j]};
      }
    }
  }

 private:
  using Cube = InverseCube<Real>;
  using Tag = typename Cube::Tag;
  using Vector = typename Cube::Vector;
  static constexpr Index lanes = hn::MaxLanes(Tag{});
  static constexpr Index rows = has_avx512 ? 2 : 3;
  // The arrays below stay in the first level of cache. The pipeline reads beyond a block.
  static constexpr Index block = 2048 / sizeof(Real);
  static constexpr Index padded = block + 192 / sizeof(Real);

  static HWY_INLINE Vector at(const Real* values) { return hn::Load(Tag{}, values); }

  void load(const Body<Real>* bodies, Index count) {
    for (Index j = 0; j < (count + 3 * lanes - 1) / lanes * lanes; ++j) {
      const Body<Real>& body = bodies[std::min(j, count - 1)];
      mass_[j] = body.mass;
      for (int axis = 0; axis < 3; ++axis) {
        position_[axis][j] = body.position[axis];
        sum_[axis][j] = 0;
      }
    }
  }

  /// Clears what is no pair: spare rows and lanes, and in one tile a body with itself or an
  /// earlier.
  HWY_INLINE void drop_cubes(Index used, Index first_wanted, Index from, Index count) {
    if (used == rows && first_wanted + rows <= 1 && count % lanes == 0) return;
    const Index last = (count - 1) / lanes * lanes;
    for (Index row = 0; row < rows; ++row) {
      Real* cubes = cubes_[row];
      const Index wanted = row < used ? std::min(first_wanted + row, count) : count;
      Index j = from;
      for (; j < wanted && (row >= used || j + lanes <= wanted); j += lanes) {
        hn::Store(hn::Zero(Tag{}), Tag{}, cubes + j);
      }
      if (j < wanted) {
        hn::Store(hn::IfThenZeroElse(hn::FirstN(Tag{}, wanted - j), at(cubes + j)), Tag{},
                  cubes + j);
      }
      hn::Store(hn::IfThenElseZero(hn::FirstN(Tag{}, count - last), at(cubes + last)), Tag{},
                cubes + last);
    }
  }

  /// Adds the forces of the group that starts at `first`, and leaves the cubes of the next.
  HWY_INLINE void sweep(std::span<const Body<Real>> bodies, Index first, Index from, Index count,
                        Real softening_squared, Vec3<Real>* on_group) {
    const auto body = [&](Index i) {
      return &bodies[std::clamp<Index>(i, 0, std::ssize(bodies) - 1)];
    };
    Vector own[rows][3];
    Vector next[rows][3];
    Vector own_mass[rows];
    Vector own_sum[rows][3];
    for (Index row = 0; row < rows; ++row) {
      own_mass[row] = Cube::all(body(first + row)->mass);
      for (int axis = 0; axis < 3; ++axis) {
        own[row][axis] = Cube::all(body(first + row)->position[axis]);
        next[row][axis] = Cube::all(body(first + rows + row)->position[axis]);
        own_sum[row][axis] = hn::Zero(Tag{});
      }
    }
    const auto square_at = [&](Index row, Index j) HWY_ATTR {
      Vector square = Cube::all(softening_squared);
      for (int axis = 0; axis < 3; ++axis) {
        const Vector d = at(&position_[axis][j]) - next[row][axis];
        square = hn::MulAdd(d, d, square);
      }
      return square;
    };
    Vector square[rows];
    Vector root[rows];
    Vector square_ahead[rows];
    for (Index row = 0; row < rows; ++row) {
      square[row] = square_at(row, from);
      root[row] = Cube::root(square[row], row);
      square_ahead[row] = square_at(row, from + lanes);
    }

    for (Index j = from; j < count; j += lanes) {
      Vector pulls[rows];
      Vector pulled[rows];
      for (Index row = 0; row < rows; ++row) {
        const Vector cube = at(&cubes_[row][j]);
        pulls[row] = cube * own_mass[row];
        pulled[row] = cube * at(&mass_[j]);
      }
      for (int axis = 0; axis < 3; ++axis) {
        Vector sum = at(&sum_[axis][j]);
        for (Index row = 0; row < rows; ++row) {
          const Vector d = at(&position_[axis][j]) - own[row][axis];
          own_sum[row][axis] = hn::MulAdd(pulled[row], d, own_sum[row][axis]);
          sum = hn::NegMulAdd(pulls[row], d, sum);
        }
        hn::Store(sum, Tag{}, &sum_[axis][j]);
      }
      for (Index row = 0; row < rows; ++row) {
        hn::Store(Cube::finish(square[row], root[row], row), Tag{}, &cubes_[row][j]);
        square[row] = square_ahead[row];
        root[row] = Cube::root(square[row], row);
        square_ahead[row] = square_at(row, j + 2 * lanes);
      }
    }

    for (Index row = 0; row < rows; ++row) {
      for (int axis = 0; axis < 3; ++axis) {
        on_group[row][axis] = hn::GetLane(hn::SumOfLanes(Tag{}, own_sum[row][axis]));
      }
    }
  }

  alignas(64) Real position_[3][padded];
  alignas(64) Real mass_[padded];
  alignas(64) Real sum_[3][padded];
  alignas(64) Real cubes_[rows][padded];
};

void single_tiles(float softening_squared, std::span<const Body<float>> a,
                  std::span<const Body<float>> b, Vec3<float>* on_a, Vec3<float>* on_b) {
  Tiles<float>::run(softening_squared, a, b, on_a, on_b);
}

void double_tiles(double softening_squared, std::span<const Body<double>> a,
                  std::span<const Body<double>> b, Vec3<double>* on_a, Vec3<double>* on_b) {
  Tiles<double>::run(softening_squared, a, b, on_a, on_b);
}

}  // namespace tessera::apps::nbody::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera::apps::nbody {

HWY_EXPORT(single_tiles);
HWY_EXPORT(double_tiles);

template <class Real>
void Gravity<Real>::tiles(std::span<const Body<Real>> a, std::span<const Body<Real>> b,
                          std::span<Vec3<Real>> on_a, std::span<Vec3<Real>> on_b) const {
  if constexpr (sizeof(Real) == 8) {
    HWY_DYNAMIC_DISPATCH(double_tiles)(softening_squared, a, b, on_a.data(), on_b.data());
  } else {
    HWY_DYNAMIC_DISPATCH(single_tiles)(softening_squared, a, b, on_a.data(), on_b.data());
  }
}

template struct Gravity<float>;
template struct Gravity<double>;

}  // namespace tessera::apps::nbody
#endif
