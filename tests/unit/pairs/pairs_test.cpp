#include <tessera/ranks.hpp>

#include "census.hpp"
#include "support/threaded_ranks.hpp"

namespace tessera::testing {
namespace {

struct Flat {
  float x, y;
};
struct Repulsion {
  void operator()(const Flat& a, const Flat& b, float& on_a) const {
    on_a += inverse_sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
  }
};

const Options three_cores{.cpus = 3, .devices = "none"};

TEST(Pairs, AllPairsAreThoseOfThePlainLoop) {
  Runtime rt(three_cores);
  expect_all_pairs(rt, cpu);
}

TEST(Pairs, AnyTileWorks) {
  Runtime rt(three_cores);
  for (const Index tile : {1, 7, 36})
    expect_plain_result(rt, scatter_dots(37, 8, 1), 3, AllPairs{.tile = tile});
  expect_plain_result(rt, scatter_dots(563, 8, 1), 1, AllPairs{.tile = 281});
}

TEST(Pairs, CellsAreThoseOfThePlainLoop) {
  Runtime rt(three_cores);
  expect_cells(rt, cpu);
}

TEST(Pairs, BodiesMigrateThroughALongRun) {
  Runtime rt(three_cores);
  const Cells cells{.cutoff = 2, .period = {8, 8, 8}, .origin = {0, 0, 0}};
  expect_plain_result(rt, scatter_dots(23, 8, 1), 300, cells);
}

TEST(Pairs, AFarBodyCostsNoMemory) {
  Runtime rt(three_cores);
  auto dots = scatter_dots(200, 8, 1);
  dots[0].x = 1e300, dots[1].y = -1e18, dots[2].z = 1e9;
  expect_plain_result(rt, dots, 2, Cells{.cutoff = 1});
}

TEST(Pairs, WorksInsideATask) {
  Runtime rt(three_cores);
  rt.submit("parent", [&] {
    expect_plain_result(rt, scatter_dots(200, 8, 1), 2, AllPairs{});
    expect_plain_result(rt, scatter_dots(200, 8, 1), 2, Cells{.cutoff = 2});
  });
  rt.wait();
}

TEST(PairsOfColumns, GiveTheSameBitsOnAnyWorkers) {
  std::vector<float> x;
  std::vector<float> y;
  for (int i = 0; i < 701; ++i)
    x.push_back(std::sin(1.F * i) * 9), y.push_back(std::cos(1.3F * i) * 9);
  const auto sums = [&](const char* policy, int cpus, const auto& method) {
    Runtime rt({.scheduler = policy, .cpus = cpus, .devices = "none"});
    std::vector<float> result(x.size());
    sum_pairs(rt, columns<Flat>(std::as_const(x), y), Repulsion{}, columns<float>(result), method);
    return result;
  };
  const auto all = sums("ws", 1, AllPairs{});
  const auto near = sums("ws", 1, Cells{.cutoff = 3});
  for (const char* policy : {"ws", "heft", "static"}) {
    EXPECT_EQ(sums(policy, 4, AllPairs{}), all) << policy;
    EXPECT_EQ(sums(policy, 4, Cells{.cutoff = 3}), near) << policy;
  }
  for (const std::size_t i : {0, 350, 700}) {
    double expected_all = 0;
    double expected_near = 0;
    for (std::size_t j = 0; j < x.size(); ++j) {
      const double distance = std::hypot(x[i] - x[j], y[i] - y[j]);
      if (j != i) expected_all += 1 / distance;
      if (j != i && distance < 3) expected_near += 1 / distance;
    }
    EXPECT_NEAR(all[i], expected_all, 1e-5 * expected_all);
    EXPECT_NEAR(near[i], expected_near, 1e-5 * expected_near);
  }
}

TEST(Pairs, MisuseIsAnError) {
  Runtime rt(three_cores);
  auto dots = scatter_dots(100, 8, 1);
  std::vector<std::uint64_t> too_few(99);
  const auto steps = [&](const auto& method) {
    step_pairs(rt, dots, Census{}, Drift{}, 3, method);
  };
  EXPECT_THROW(sum_pairs(rt, dots, Census{}, too_few), Error);
  EXPECT_THROW(steps(AllPairs{.on = cuda}), Error);
  EXPECT_THROW(steps(Cells{}), Error);
  EXPECT_THROW(steps(Cells{.cutoff = 5, .period = {8, 0, 0}}), Error);

  dots[42].velocity.y = NAN;
  try {
    steps(Cells{.cutoff = 1});
    ADD_FAILURE() << "a NaN went unnoticed";
  } catch (const LostBody& error) {
    EXPECT_STREQ(error.what(), "the position of body 42 is not finite after step 0");
  }
  expect_plain_result(rt, scatter_dots(50, 8, 1), 1, Cells{.cutoff = 2});
}

const Options one_core{.cpus = 1, .devices = "none"};

TEST(PairsOnRanks, AreThoseOfThePlainLoop) {
  for (const int ranks : {2, 5}) {
    ThreadedRanks({.ranks = ranks}).run(one_core, [](Runtime& rt) {
      expect_plain_result(rt, scatter_dots(13, 8, 1), 2, AllPairs{});
      expect_plain_result(rt, scatter_dots(131, 8, 1), 3, AllPairs{.tile = 7});
      expect_plain_result(rt, scatter_dots(1, 8, 1), 2, Cells{.cutoff = 1});
      expect_plain_result(rt, scatter_dots(701, 8, 1), 2, Cells{.cutoff = 4});
      rt.submit("parent",
                [&] { expect_plain_result(rt, scatter_dots(200, 8, 1), 2, Cells{.cutoff = 2}); });
      rt.wait();
    });
  }
}

/// A rod along z, long enough that most ranks are no neighbours.
std::vector<Dot> rod(Index count, double length) {
  std::vector<Dot> dots = scatter_dots(count, 1, 0);
  for (Dot& dot : dots) dot.z *= length;
  return dots;
}

TEST(PairsOnRanks, AClusterThatDriftsAcrossThemKeepsEveryBody) {
  std::vector<Dot> dots = rod(1500, 32);
  for (Dot& dot : dots) dot.velocity.z = 3.25;
  dots[7].velocity.z = -29.5;  // These leap over the neighbours.
  dots[8].velocity.z = 1e6 + 16;
  const Cells cells{.cutoff = 1, .period = {0, 0, 64}};
  constexpr Index steps = 24;
  std::vector<Dot> expected = dots;
  {
    Runtime rt(one_core);
    step_pairs(rt, expected, Census{}, Drift{}, steps, cells);
  }
  ASSERT_EQ(expected[0].z, std::fmod(dots[0].z + 3.25 * steps, 64));
  ThreadedRanks({.ranks = 5}).run(one_core, [&](Runtime& rt) {
    std::vector<Dot> own = dots;
    step_pairs(rt, own, Census{}, Drift{}, steps, cells);
    EXPECT_TRUE(own == expected) << "on rank " << rt.rank();
    EXPECT_GT(rt.task_count(), 4 * steps);
  });
}

TEST(PairsOnRanks, ShareTheWorkAndSendLittle) {
  constexpr int ranks = 4;
  const auto bytes_a_step = [](const std::vector<Dot>& dots, const auto& method) {
    std::array<std::size_t, 2> bytes{};
    for (const Index steps : {1, 2}) {
      ThreadedRanks job({.ranks = ranks});
      job.run(one_core, [&](Runtime& rt) {
        std::vector<Dot> own = dots;
        step_pairs(rt, own, Census{}, Drift{}, steps, method);
        std::size_t tasks = 0;
        for (const auto& count : all_gather(rt, std::vector{rt.task_count()})) tasks += count[0];
        EXPECT_GT(rt.task_count(), tasks / ranks / 2);
      });
      for (int rank = 0; rank < ranks; ++rank) bytes[steps - 1] += job.traffic(rank).bytes;
    }
    return static_cast<double>(bytes[1] - bytes[0]) /
           static_cast<double>(dots.size() * sizeof(Dot));
  };
  // A body goes to each other rank at most once, and so does each of its eight partial sums.
  EXPECT_LT(bytes_a_step(scatter_dots(1024, 8, 0), AllPairs{.tile = 64}), ranks - 1 + 1.25);
  EXPECT_LT(bytes_a_step(rod(16384, 256), Cells{.cutoff = 1}), 0.25);
}

TEST(PairsOnRanks, GiveTheBitsOfOneRank) {
  struct Padded {
    double x, y;
    int number;
  };
  const auto repel = [](const Padded& a, const Padded& b, double& on_a) {
    on_a += b.number / ((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
  };
  const auto sums = [&](Runtime& rt) {
    std::vector<Padded> bodies(701);
    std::memset(bodies.data(), detail::can_clear_padding ? rt.rank() : 0,
                bodies.size() * sizeof(Padded));
    for (int i = 0; Padded & body : bodies)
      body.x = std::sin(i) * 9, body.y = std::cos(1.3 * i) * 9, body.number = i, ++i;
    std::array all{std::vector<double>(701, rt.rank()), std::vector<double>(701, rt.rank())};
    sum_pairs(rt, bodies, repel, all[0], AllPairs{.tile = 37});
    sum_pairs(rt, bodies, repel, all[1], Cells{.cutoff = 6});
    return all;
  };
  Runtime alone(one_core);
  const auto expected = sums(alone);
  ThreadedRanks({.ranks = 3}).run(one_core, [&](Runtime& rt) {
    EXPECT_TRUE(sums(rt) == expected);
  });
}

TEST(PairsOnRanks, ErrorsArriveOnAll) {
  ThreadedRanks({.ranks = 3}).run(one_core, [](Runtime& rt) {
    std::vector<Dot> dots = rod(1500, 32);
    dots[42].velocity.y = NAN;
    try {
      step_pairs(rt, dots, Census{}, Drift{}, 3, Cells{.cutoff = 1});
      ADD_FAILURE() << "a NaN went unnoticed";
    } catch (const LostBody& error) {
      EXPECT_EQ(error.body, 42);
    }
    expect_plain_result(rt, scatter_dots(50, 8, 1), 1, Cells{.cutoff = 2});
  });
  const auto messages = ThreadedRanks({.ranks = 2}).attempt(one_core, [](Runtime& rt) {
    std::vector<Dot> dots = scatter_dots(50, 8, 1);
    dots[3].tag += rt.rank();
    step_pairs(rt, dots, Census{}, Drift{}, 1, Cells{.cutoff = 1});
  });
  for (const std::string& message : messages)
    EXPECT_TRUE(
        message.starts_with("ranks 0 and 1 differ in the bodies that they give the pair helper"))
        << message;
}

TEST(InverseSqrt, IsRightToTheLastPlace) {
  for (int i = -4000; i <= 4000; ++i) {
    const double x = std::exp(i * 0.17);
    EXPECT_LT(std::abs(inverse_sqrt(x) * std::sqrt(static_cast<long double>(x)) - 1), 0x1p-52) << x;
    const auto small = static_cast<float>(std::exp(i * 0.02));
    EXPECT_LT(std::abs(inverse_sqrt(small) * std::sqrt(double{small}) - 1), 0x1p-23) << small;
  }
}

}  // namespace
}  // namespace tessera::testing
