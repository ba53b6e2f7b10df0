// An interaction whose sums are integers, so that a missing or doubled pair shows exactly.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <tessera/pairs.hpp>
#include <vector>

namespace tessera::testing {

struct Dot {
  double x, y, z;
  Vec3<double> velocity;
  std::uint64_t tag;
  std::uint64_t seen;

  friend bool operator==(const Dot&, const Dot&) = default;
};

/// Depends on which body is which, and on which image of the other is near.
struct Census {
  TESSERA_HOST_DEVICE void operator()(const Dot& a, const Dot& b, std::uint64_t& on_a,
                                      std::uint64_t& on_b) const {
    on_a += b.tag * (a.x < b.x ? 3 : 5) + (a.y < b.y ? a.tag : 0) + (a.z < b.z ? 7 : 0);
    on_b += a.tag * (b.x < a.x ? 3 : 5) + (b.y < a.y ? b.tag : 0) + (b.z < a.z ? 7 : 0);
  }
};

struct Drift {
  TESSERA_HOST_DEVICE void operator()(Dot& dot, const std::uint64_t& sum, Index step) const {
    dot.seen = dot.seen * 31 + sum + static_cast<std::uint64_t>(step);
    dot.x += dot.velocity.x;
    dot.y += dot.velocity.y;
    dot.z += dot.velocity.z;
  }
};

/// Coordinates are multiples of 1/1024, so that all arithmetic on them is exact.
inline std::vector<Dot> scatter_dots(Index count, double side, double speed) {
  std::mt19937_64 random(count);
  const auto draw = [&](double size) { return size * static_cast<double>(random() % 1024) / 1024; };
  std::vector<Dot> dots(count);
  for (Dot& dot : dots) {
    dot = {draw(side), draw(side), draw(side), {draw(speed), -draw(speed), draw(speed) - speed / 2},
           random(),   0};
  }
  return dots;
}

inline void plain_steps(std::vector<Dot>& dots, Index steps, const Cells& cells = {.cutoff = 1e9}) {
  const auto image = [&](int axis, double from, double to) {
    const double period = cells.period[axis];
    return period == 0 ? to : to - period * std::round((to - from) / period);
  };
  const auto wrap = [&](int axis, double& at) {
    const double period = cells.period[axis];
    if (period != 0) at -= period * std::floor((at - cells.origin[axis]) / period);
  };
  for (Index step = 0; step < steps; ++step) {
    const std::vector<Dot> old = dots;
    for (std::size_t i = 0; i < dots.size(); ++i) {
      const Dot& a = old[i];
      std::uint64_t sum = 0;
      std::uint64_t unused = 0;
      for (const Dot& other : old) {
        Dot b = other;
        b.x = image(0, a.x, b.x), b.y = image(1, a.y, b.y), b.z = image(2, a.z, b.z);
        const double square =
            (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z);
        if (&other != &a && square < cells.cutoff * cells.cutoff) Census{}(a, b, sum, unused);
      }
      Drift{}(dots[i], sum, step);
      wrap(0, dots[i].x), wrap(1, dots[i].y), wrap(2, dots[i].z);
    }
  }
}

template <class Method>
void expect_plain_result(Runtime& rt, std::vector<Dot> dots, Index steps, const Method& method) {
  std::vector<Dot> expected = dots;
  std::vector<Dot> once = dots;
  Cells cells{.cutoff = 1e9};
  if constexpr (std::is_same_v<Method, Cells>) cells = method;
  plain_steps(expected, steps, cells);
  plain_steps(once, 1, cells);

  std::vector<std::uint64_t> sums(dots.size(), 99);
  sum_pairs(rt, dots, Census{}, sums, method);
  step_pairs(rt, dots, Census{}, Drift{}, steps, method);
  for (std::size_t i = 0; i < dots.size(); ++i) {
    ASSERT_EQ(sums[i], once[i].seen) << "body " << i << " of " << dots.size();
    ASSERT_TRUE(dots[i] == expected[i]) << "body " << i << " of " << dots.size();
  }
}

inline void expect_all_pairs(Runtime& rt, Kind kind) {
  for (const Index count : {0, 1, 2, 13, 131, 601}) {
    expect_plain_result(rt, scatter_dots(count, 8, 1), 2, AllPairs{.on = kind});
  }
}

/// Slow bodies, and bodies that cross many cells and periods in a step.
inline void expect_cells(Runtime& rt, Kind kind) {
  for (const Vec3<double> period : {Vec3<double>{}, {8, 8, 8}, {0, 8, 0}, {8, 0, 8}}) {
    for (const double cutoff : {0.25, 1.5, 4.0}) {
      SCOPED_TRACE(std::to_string(period.x + 2 * period.y) + ", cutoff " + std::to_string(cutoff));
      const Cells cells{.cutoff = cutoff, .period = period, .on = kind};
      expect_plain_result(rt, scatter_dots(1, 8, 1), 2, cells);
      expect_plain_result(rt, scatter_dots(53, 8, 32), 3, cells);
      expect_plain_result(rt, scatter_dots(cutoff == 1.5 ? 701 : 307, 8, 1), 2, cells);
    }
  }
}

}  // namespace tessera::testing
