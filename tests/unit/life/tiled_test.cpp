// The tuned variant against the plain one, on cores and on a GPU.
#include <gtest/gtest.h>

#include <life/life.hpp>
#include <tessera/tessera.hpp>

namespace tessera::apps::life {
namespace {

class TestRun final : public kit::Run {
 public:
  explicit TestRun(const Options& options) : runtime_(options) {}
  ~TestRun() noexcept override = default;
  Runtime& runtime() override { return runtime_; }
  void progress(double /*done*/, double /*total*/) override {}

 private:
  Runtime runtime_;
};

struct Problem {
  const char* soup;  ///< The size of the random cells, which lie at the board's first corner.
  const char* rule;
  Index steps;
  Point tile{};
};

State make(const Problem& problem) {
  kit::Settings settings(app().options);
  settings.set("size", problem.soup);
  settings.set("density", "0.37");
  State state = generate(settings);
  state.pattern.universe = io::parse_rule(problem.rule);
  state.steps = problem.steps;
  state.tile = problem.tile;
  return state;
}

State pattern(const std::string& text, Index steps) {
  return {io::read_rle({"pattern", text}).pattern, steps};
}

State after(void (*variant)(State&, kit::Run&), State state, kit::Run& run) {
  variant(state, run);
  return state;
}

const std::vector<Problem> odd_problems{
    {"1x1", "B3/S23:P1,1", 1},
    {"1x2", "B1/S25:T1,2", 5},
    {"5x3", "B3/S234:T5,3", 41},
    {"64x64", "B3/S23:T64,64", 0},
    {"64x64", "B3/S23:T64,64", 150},
    {"128x70", "B36/S23:T128,70", 95, {64, 64}},
    {"65x65", "B3/S23:T65,65", 200, {64, 64}},
    {"331x131", "B3/S23:T331,131", 127, {64, 64}},
    {"331x131", "B3/S23:P331,131", 127, {100, 1}},
    {"500x40", "B3678/S34678:P500,40", 61},
    {"40x40", "B3/S23:T700,600", 700, {64, 64}},
    {"40x40", "B3/S23:P700,600", 700, {64, 64}},
    {"40x17", "B3/S23:T0,17", 400},
    {"77x40", "B36/S23:T77,0", 400, {64, 64}},
    {"77x40", "B3/S23:P77,0", 400},
    {"50x50", "B3/S23:T1000000001,1000000001", 400},
    {"50x50", "B3/S23:P1000000001,1000000001", 400},
    {"60x60", "B3/S23", 1001, {64, 64}},
    {"3x3", "B1/S012345678", 130, {64, 64}},  // Grows at the speed of light.
    {"9x9", "B2/S", 160, {128, 64}},
};

constexpr std::array policies{"ws", "heft", "static", "auto"};

/// Runs each problem with `reference` on cores, and with the tuned variant under each of `options`.
void expect_agreement(const std::vector<Problem>& problems, const std::vector<Options>& options,
                      void (*reference)(State&, kit::Run&)) {
  for (const Problem& problem : problems) {
    const State start = make(problem);
    const State expected = [&] {
      TestRun run({.devices = "none"});
      return after(reference, start, run);
    }();
    for (const Options& choice : options) {
      TestRun run(choice);
      warm_up(start, run.runtime());
      EXPECT_EQ(compare(after(run_tiled, start, run), expected), std::nullopt)
          << problem.soup << ' ' << problem.rule << " under " << choice.scheduler << " on "
          << choice.cpus.value_or(-1) << " cores";
    }
  }
}

TEST(LifeTiled, MatchesSeqUnderEveryPolicy) {
  std::vector<Options> options{{.cpus = 1, .devices = "none"}};
  for (const char* policy : policies) options.push_back({policy, 3, "none"});
  expect_agreement(odd_problems, options, run_seq);
}

TEST(LifeTiled, MatchesSeqWithTheTilesOfALargeBoard) {
  expect_agreement({{"2700x2001", "B3/S23:T2700,2001", 3}, {"2700x2001", "B3/S23", 2}},
                   {{.cpus = 1, .devices = "none"}}, run_seq);
}

TEST(LifeTiled, QuietTilesGetNoTasks) {
  // A blinker and a pentadecathlon, far apart.
  const State start = pattern("x = 0, y = 0\n3o999999999$2bo4bo$2ob4ob2o$2bo4bo!", 3'000'000'000);
  TestRun run({.devices = "none"});
  EXPECT_EQ(compare(after(run_tiled, start, run), start), std::nullopt);
  EXPECT_LT(run.runtime().task_count(), 50U);
}

TEST(LifeTiled, AGliderLeavesNoWorkBehind) {
  const State start = pattern("x = 3, y = 3\nbo$2bo$3o!", 100'000);
  TestRun run({.devices = "none"});
  EXPECT_TRUE(after(run_tiled, start, run).pattern.cells ==
              start.pattern.cells.moved_by({25'000, 25'000}));
  EXPECT_LT(run.runtime().task_count(), 4 * 100'000U / most_generations);
}

TEST(LifeCheck, SaysWhereTheFirstDifferenceIs) {
  const State one = pattern("x = 0, y = 0\n200bo$o!", 0);
  const State other = pattern("x = 0, y = 0\n$2o!", 0);
  EXPECT_EQ(compare(one, other), "the cell at x = 200, y = 0 is alive, but dead in seq");
  EXPECT_EQ(compare(other, one), "the cell at x = 200, y = 0 is dead, but alive in seq");
}

TEST(LifeOpencl, MatchesSeqAloneAndBesideCores) {
  try {
    const Runtime runtime({.devices = "opencl0"});
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  // Each rule is compiled anew, so there is one. The last problem takes several groups.
  const std::vector<Problem> problems{{"5x3", "B368/S238:T5,3", 7},
                                      {"128x70", "B368/S238:T128,70", 35, {64, 64}},
                                      {"131x70", "B368/S238:T131,70", 35, {64, 64}},
                                      {"60x60", "B368/S238", 151, {64, 64}},
                                      {"1000x150", "B368/S238:P1000,150", 61}};
  expect_agreement(problems, {{.cpus = 0, .devices = "opencl0"}, {"random", 2, "opencl0"}},
                   run_seq);
}

class LifeCuda : public ::testing::Test {
 protected:
  void SetUp() override {
    if (Runtime({.devices = "auto"}).machine().count(cuda) == 0) GTEST_SKIP() << "there is no GPU";
  }
};

TEST_F(LifeCuda, MatchesSeqWithNoCpuWorker) {
  expect_agreement(odd_problems, {{.cpus = 0, .devices = "cuda"}}, run_seq);
}

TEST_F(LifeCuda, MatchesSeqBesideCoresUnderEveryPolicy) {
  std::vector<Options> options;
  for (const char* policy : policies) options.push_back({policy, 2, "cuda"});
  expect_agreement(odd_problems, options, run_seq);
}

TEST_F(LifeCuda, MatchesTheCoresOnLargeBoards) {
  expect_agreement({{"8192x8192", "B3/S23:P8192,8192", 1000},
                    {"8256x8200", "B3/S23:T8256,8200", 601},
                    {"9001x5003", "B36/S23:T9001,5003", 901},
                    {"5000x5000", "B3/S23", 1500},
                    {"6000x6000", "B3/S23:P6000,6000", 300, {2000, 1000}}},
                   {{.cpus = 0, .devices = "cuda"}, {.cpus = 4, .devices = "cuda"}}, run_tiled);
}

}  // namespace
}  // namespace tessera::apps::life
