// `tessera run life`, as a user runs it.
#include <gmock/gmock.h>

#include <io/rle.hpp>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

class LifeCommand : public ::testing::Test {
 protected:
  static Outcome life(Words words) {
    words.insert(words.begin(), {"run", "life", "--json"});
    return run_tessera(words);
  }
  static double population(const Words& words) {
    const Outcome outcome = life(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.number("/result/population");
  }
  static std::string data(const std::string& name) { return data_path("rle/" + name + ".rle"); }

  /// The output file of a run.
  std::string saved(Words words, const std::string& name = "out.rle") {
    words.insert(words.end(), {"--output", folder.path(name)});
    population(words);
    return read_file(folder.path(name));
  }
  io::Cells cells_after(const std::string& path, int steps) {
    const std::string text = saved({"--input", path, "--steps", std::to_string(steps), "--check"});
    return io::read_rle({"out.rle", text}).pattern.cells;
  }

  TemporaryFolder folder;
  std::string glider = folder.write("glider.rle", "x = 3, y = 3\nbo$2bo$3o!\n");
};

TEST_F(LifeCommand, GivesTheKnownPopulationsOfSmallPatterns) {
  const std::vector<std::tuple<std::string, int, int>> answers{
      {"x = 3, y = 3\nb2o$2o$bo!", 1103, 116},      // The R-pentomino.
      {"x = 7, y = 3\nbo$3bo$2o2b3o!", 5206, 633},  // The acorn.
      {"x = 8, y = 3\n6bo$2o$bo3b3o!", 129, 2},     // Diehard.
      {"x = 8, y = 3\n6bo$2o$bo3b3o!", 130, 0}};
  for (const auto& [pattern, steps, cells] : answers) {
    const std::string path = folder.write("small.rle", pattern);
    EXPECT_EQ(population({"--input", path, "--steps", std::to_string(steps), "--check"}), cells);
  }
  EXPECT_TRUE(cells_after(glider, 4) == cells_after(glider, 0).moved_by({1, 1}));
}

TEST_F(LifeCommand, GivesTheKnownPopulations) {
  TESSERA_NEEDS_TEST_DATA();
  const std::vector<std::tuple<std::string, int, int>> answers{
      {"lifewiki/rpentomino", 1103, 116},      {"life-backend/acorn", 5206, 633},
      {"life-backend/diehard", 130, 0},        {"lifewiki/gosperglidergun", 30, 41},
      {"lifewiki/gosperglidergun-2", 300, 86}, {"lifewiki/gosperglidergun-3", 300, 86},
      {"lifewiki/turingmachine", 0, 36549},    {"lifewiki/turingmachine", 1, 36345}};
  for (const auto& [name, steps, cells] : answers) {
    EXPECT_EQ(population({"--input", data(name), "--steps", std::to_string(steps), "--check"}),
              cells)
        << name;
  }
}

TEST_F(LifeCommand, GivesTheKnownPeriodsAndSpeeds) {
  TESSERA_NEEDS_TEST_DATA();
  const std::vector<std::tuple<std::string, int, io::Point>> answers{
      {"lifewiki/glider", 4, {1, 1}},          {"life-backend/lwss", 4, {-2, 0}},
      {"lifewiki/copperhead", 10, {0, -1}},    {"life-backend/koksgalaxy", 8, {}},
      {"life-backend/pentadecathlon", 15, {}}, {"lifewiki/queenbeeshuttle", 30, {}},
      {"life-backend/highlife_p7", 7, {}},     {"life-backend/seeds_duoplet", 2, {}}};
  for (const auto& [name, period, move] : answers) {
    const io::Cells expected = cells_after(data(name), 0).moved_by(move);
    EXPECT_TRUE(cells_after(data(name), period) == expected) << name;
    EXPECT_FALSE(cells_after(data(name), period - 1) == expected) << name;
  }
}

TEST_F(LifeCommand, RunsTheOtherPublicFilesOrSaysWhyNot) {
  TESSERA_NEEDS_TEST_DATA();
  for (const char* name :
       {"golly/pulsars-in-tube", "lifewiki/puffer1", "lifewiki/switchengine", "lifewiki/xkcd"}) {
    EXPECT_GT(population({"--input", data(name), "--steps", "500", "--check"}), 0) << name;
  }
  const Outcome refused = life({"--input", data("golly/torus")});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("torus.rle:8: the rule 'LifeHistory:T31,20' has more than"));
}

TEST_F(LifeCommand, CentresAPatternOnABoard) {
  EXPECT_THAT(saved({"--input", glider, "--size", "9x7", "--steps", "0"}),
              HasSubstr("x = 9, y = 7, rule = B3/S23:P9,7\n2$4bo$5bo$3b3o!"));
  // The glider becomes a block in a dead corner, and goes round a torus in 4 × 9 × 7 steps.
  EXPECT_EQ(population({"--input", glider, "--size", "9", "--steps", "100"}), 4);
  EXPECT_THAT(saved({"--input", glider, "--size", "9x7", "--boundary", "torus", "--steps", "252"}),
              HasSubstr("rule = B3/S23:T9,7\n2$4bo$5bo$3b3o!"));
}

TEST_F(LifeCommand, ContinuingFromAnOutputEqualsOneLongerRun) {
  const std::string pentomino = folder.write("r.rle", "x = 3, y = 3\nb2o$2o$bo!");
  for (const Words& start : std::vector<Words>{{"--input", pentomino},
                                               {"--input", pentomino, "--rule", "B3/S23:T0,21"},
                                               {"--size", "101x67", "--rule", "B36/S23"},
                                               {"--size", "101x67", "--boundary", "torus"}}) {
    const auto run_for = [&](const char* steps) {
      Words words = start;
      words.insert(words.end(), {"--steps", steps});
      return saved(words);
    };
    const std::string half = folder.write("half.rle", run_for("77"));
    EXPECT_EQ(saved({"--input", half, "--steps", "123"}), run_for("200"));
  }
}

TEST_F(LifeCommand, GeneratesSeededBoardsOfTheGivenDensity) {
  EXPECT_NEAR(population({"--size", "1000", "--density", "0.3", "--steps", "0"}), 300'000, 2500);
  EXPECT_EQ(population({"--size", "70x3", "--density", "1", "--steps", "0"}), 210);
  EXPECT_EQ(population({"--size", "70x3", "--density", "0"}), 0);
  EXPECT_EQ(saved({"--size", "99", "--seed", "5"}), saved({"--size", "99", "--seed", "5"}));
  EXPECT_NE(saved({"--size", "99", "--seed", "5"}), saved({"--size", "99", "--seed", "6"}));
}

TEST_F(LifeCommand, RunsAShippedPatternWithNoOptions) {
  EXPECT_GT(population({"--steps", "5", "--check"}), 100'000);
}

TEST_F(LifeCommand, DrawsAPixelForEachCellOrScalesDown) {
  const auto sides = [&](const std::string& size) {
    return saved({"--input", glider, "--size", size, "--steps", "0"}, "out.png").substr(16, 8);
  };
  EXPECT_EQ(sides("300x7"), std::string("\0\0\x01\x2C\0\0\0\x07", 8));
  EXPECT_EQ(sides("819200000x7"), std::string("\0\0\x20\0\0\0\0\x01", 8));
}

TEST_F(LifeCommand, RefusesWhatCannotRun) {
  const std::vector<std::tuple<Words, int, std::string>> cases{
      {{"--input", glider, "--size", "2x9"}, 1, "glider.rle: the pattern is 3x3 and does not fit"},
      {{"--size", "100000000"}, 1, "PiB"},
      {{"--input", glider, "--boundary", "torus"}, 2, "--size"},
      {{"--size", "9", "--density", "2"}, 2, "from 0 to 1"},
      {{"--size", "9", "--rule", "B0/S"}, 2, "B0"}};
  for (const auto& [words, status, message] : cases) {
    const Outcome outcome = life(words);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace tessera::testing
