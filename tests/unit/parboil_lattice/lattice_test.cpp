// Parboil's stencil, lbm, sad and histo: known answers, physics, edge sizes and bad input.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <cstring>
#include <filesystem>
#include <kit/unwatched.hpp>
#include <lbm/lbm.hpp>
#include <sad/sad.hpp>
#include <stdexcept>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

using Words = std::vector<std::string>;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::vector<T> values_of(const std::string& bytes, std::size_t skipped = 0) {
  std::vector<T> values((bytes.size() - skipped) / sizeof(T));
  std::memcpy(values.data(), bytes.data() + skipped, values.size() * sizeof(T));
  return values;
}

class Benchmark : public ::testing::Test {
 protected:
  static Outcome run(const Words& words) {
    return run_tessera(Words{"run", words[0], "--devices", "none", "--cpus", "2"} +
                       Words(words.begin() + 1, words.end()));
  }

  std::string output(const Words& words) {
    const Outcome outcome = run(words + Words{"-o", folder.path("out")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_file(folder.path("out"));
  }

  static void expect_like_seq(const Words& words) {
    for (const char* variant : {"tuned", "base", "omp"}) {
      const Outcome outcome = run(words + Words{"--variant", variant, "--check"});
      EXPECT_EQ(outcome.status, 0)
          << variant << ::testing::PrintToString(words) << outcome.out << outcome.err;
    }
  }

  static void expect_refusal(const Words& words, std::string_view message, int status = 1) {
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, status);
    EXPECT_NE((outcome.out + outcome.err).find(message), std::string::npos) << outcome.err;
  }

  /// Its own output passes as a reference, and fails with another value in the byte at `place`.
  void expect_strict_reference(const Words& words, std::size_t place, std::string_view message) {
    std::string bytes = output(words);
    EXPECT_EQ(run(words + Words{"--reference", folder.write("same", bytes)}).status, 0);
    bytes[place] = 0x45;
    expect_refusal(words + Words{"--reference", folder.write("other", bytes)}, message);
  }

  /// A run that goes on from the checkpoint of a shorter one ends as an unbroken one does.
  void expect_resumes(const Words& words) {
    const std::string whole = output(words + Words{"--steps", "16"});
    for (const std::string variant : {"tuned", "base"}) {
      const Words kept = words + Words{"--checkpoint", folder.path(variant), "--variant", variant};
      output(kept + Words{"--steps", "7", "--checkpoint-every", "3"});
      EXPECT_TRUE(output(kept + Words{"--steps", "16"}) == whole) << variant;
    }
  }

  TemporaryFolder folder;
};

using Stencil = Benchmark;

TEST_F(Stencil, OneStepIsTheFormula) {
  std::vector<float> cells(27, 36);
  cells[13] = 12;
  const std::string out = output(
      {"stencil", "-i", folder.write("in", bytes_of(cells)), "--size", "3x3x3", "--steps", "1"});
  EXPECT_EQ(values_of<std::uint32_t>(out)[0], 27U);
  std::vector<float> found = values_of<float>(out, 4);
  EXPECT_FLOAT_EQ(std::exchange(found[13], 12), 6 - 2);
  EXPECT_EQ(found, cells);
}

TEST_F(Stencil, TheInteriorFadesWithoutDenormals) {
  std::vector<float> cells(125);
  cells[62] = 1;
  const Words words{"stencil", "-i", folder.write("in", bytes_of(cells)), "--size", "5x5x5"};
  EXPECT_GT(values_of<float>(output(words + Words{"--steps", "40"}), 4)[62], 0);
  // Exact steps would leave about 1e-41.
  EXPECT_EQ(values_of<float>(output(words + Words{"--steps", "74"}), 4), std::vector<float>(125));
}

TEST_F(Stencil, AnySize) {
  for (const char* size : {"1x1x1", "9x2x5", "3x3x3", "70x35x21"})
    expect_like_seq({"stencil", "--size", size, "--steps", "5"});
}

TEST_F(Stencil, Resumes) { expect_resumes({"stencil", "--size", "9x8x7"}); }

TEST_F(Stencil, RefusesBadFiles) {
  const auto with = [&](const std::vector<float>& cells) {
    return Words{"stencil", "-i", folder.write("in", bytes_of(cells)), "--", "1", "1", "2", "1"};
  };
  expect_refusal(with({1}), "in: byte 0: the grid is 1 x 1 x 2, so 8 bytes should follow, but 4");
  expect_refusal(with({1, NAN}), "in: byte 4: value 1 of the grid is nan");
  expect_refusal(with({1, 3e38F}), "sums would overflow");
  expect_refusal({"stencil", "--size", "2000000000"}, "more than 4294967295 cells", 2);
  expect_strict_reference({"stencil", "--size", "4x4x4"}, 4 + 4 * 63 + 3, "grid[63]");
}

namespace lbm = apps::lbm;
using Lbm = Benchmark;

/// By `seq`, with the distributions.
lbm::State flow(Index3 size, Index steps, const std::function<void(lbm::State&)>& prepare = {}) {
  lbm::State state(size, true);
  state.steps = steps;
  if (prepare) prepare(state);
  state.keep_distributions();
  kit::Unwatched run;
  lbm::run_seq(state, run);
  return state;
}

float& part(lbm::State& state, Index3 at, int direction) {
  const GridView rows = grids::view_of(state.distributions.data(), state.lattice.floats());
  return state.lattice.at(rows, direction, at.x, at.y, at.z);
}

void for_each_cell(Index3 size, const std::function<void(Index3, Index)>& visit) {
  for (Index i = 0; i < size.volume(); ++i)
    visit({i % size.x, i / size.x % size.y, i / size.x / size.y}, i);
}

void add_block(lbm::State& state) { state.kind(3, 4, 2) = lbm::Cell::obstacle; }

TEST_F(Lbm, FluidWithoutLidsStaysAtRest) {
  lbm::State state = flow({4, 6, 7}, 50);  // Too narrow for a driven cell.
  for_each_cell(state.lattice.size, [&](Index3 at, Index) {
    for (int i = 0; i < lbm::directions; ++i) ASSERT_NEAR(part(state, at, i), lbm::weight(i), 2e-6);
  });
}

TEST_F(Lbm, KeepsItsMass) {
  lbm::State state = flow({9, 8, 7}, 200, add_block);
  double mass = 0;
  for_each_cell(state.lattice.size, [&](Index3 at, Index) {
    for (int i = 0; i < lbm::directions; ++i) mass += part(state, at, i);
  });
  EXPECT_NEAR(mass / (9 * 8 * 7), 1, 1e-5);
}

TEST_F(Lbm, TheLidsMirrorEachOther) {
  const Index3 size{9, 8, 10};
  const lbm::State state = flow(size, 60);
  const GridView u = grids::view_of(state.velocities.data(), size);
  EXPECT_GT(u(4, 4, 1).x, 0.001);
  for_each_cell(size, [&](Index3 at, Index i) {
    const lbm::Velocity image = u(at.x, at.y, size.z - 1 - at.z);
    ASSERT_NEAR(state.velocities[i].x, image.x, 2e-6);
    ASSERT_NEAR(state.velocities[i].y, image.y, 2e-6);
    ASSERT_NEAR(state.velocities[i].z, -image.z, 2e-6);
  });
}

TEST_F(Lbm, AnObstacleSendsFluidBack) {
  for (int i = 1; i < lbm::directions; ++i) {
    lbm::State state = flow({7, 7, 7}, 1, [i](lbm::State& start) {
      start.kind(3, 3, 3) = lbm::Cell::obstacle;
      start.keep_distributions();
      part(start, {3, 3, 3}, i) = 0.75F;
    });
    const Index3 way = lbm::offset(i);
    EXPECT_EQ(part(state, {3 - way.x, 3 - way.y, 3 - way.z}, lbm::opposite(i)), 0.75F) << i;
  }
}

/// The textbook's form, in double precision: each cell pushes to its neighbours. It has its own
/// directions, as the 27 cells of a cube whose corners weigh nothing.
std::vector<std::array<double, 3>> textbook_flow(const lbm::State& state) {
  const Index3 size = state.lattice.size;
  const auto way = [](int i) { return Index3{i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1}; };
  std::array<double, 27> weights{};
  for (int i = 0; i < 27; ++i) {
    const Index length = std::abs(way(i).x) + std::abs(way(i).y) + std::abs(way(i).z);
    weights[i] = std::array{1.0 / 3, 1.0 / 18, 1.0 / 36, 0.0}[length];
  }
  std::vector f(size.volume(), weights);
  std::vector<std::array<double, 3>> velocities(size.volume());
  for (Index step = 0; step <= state.steps; ++step) {
    std::vector next(size.volume(), weights);
    for_each_cell(size, [&](Index3 at, Index cell) {
      double rho = 0;
      std::array<double, 3> u{};
      for (const double share : f[cell]) rho += share;
      for (int i = 0; i < 81; ++i) u[i % 3] += f[cell][i / 3] * way(i / 3)[i % 3] / rho;
      velocities[cell] = u;
      const bool lid = (at.z == 1 || at.z == size.z - 2) && std::min(at.x, at.y) >= 2 &&
                       at.x <= size.x - 3 && at.y <= size.y - 3;
      if (lid) u = {0.005, 0.002, 0};
      for (int i = 0; i < 27; ++i) {
        const Index3 to{at.x + way(i).x, at.y + way(i).y, at.z + way(i).z};
        if (std::min({to.x, to.y, to.z}) < 0 || to.x == size.x || to.y == size.y || to.z == size.z)
          continue;
        const double along = u[0] * way(i).x + u[1] * way(i).y + u[2] * way(i).z;
        const double squared = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
        const double equilibrium =
            weights[i] * rho * (1 + 3 * along + 4.5 * along * along - 1.5 * squared);
        next[to.x + size.x * (to.y + size.y * to.z)][i] =
            state.kind(at.x, at.y, at.z) == lbm::Cell::obstacle
                ? f[cell][26 - i]
                : -0.95 * f[cell][i] + 1.95 * equilibrium;
      }
    });
    f = next;
  }
  return velocities;
}

TEST_F(Lbm, AgreesWithTheTextbook) {
  const lbm::State state = flow({9, 8, 7}, 25, add_block);
  const auto expected = textbook_flow(state);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ASSERT_NEAR(state.velocities[i].x, expected[i][0], 2e-6) << i;
    ASSERT_NEAR(state.velocities[i].y, expected[i][1], 2e-6) << i;
    ASSERT_NEAR(state.velocities[i].z, expected[i][2], 2e-6) << i;
  }
}

TEST_F(Lbm, AnySizeAndTile) {
  const Words words{"lbm", "--obstacle", "ellipsoid", "--steps", "21", "--size"};
  for (const char* size : {"3x3x3", "16x5x5", "32x6x41", "256x5x6"})
    expect_like_seq(words + Words{size});
  for (const char* tile : {"1", "5", "99"})
    expect_like_seq(words + Words{"17x7x13", "--tile", tile});
}

TEST_F(Lbm, Resumes) { expect_resumes({"lbm", "--size", "9x8x11", "--obstacle", "ellipsoid"}); }

TEST_F(Lbm, ReadsObstacles) {
  const auto with = [&](const std::string& text) {
    return Words{"lbm", "-i", folder.write("in", text), "--size", "8x6x7", "--steps", "5"};
  };
  const std::string text = read_file(source_path("apps/suite/lbm/samples/cavity.of"));
  const std::string out = output(with(text));
  const lbm::State expected = flow({8, 6, 7}, 5, [](lbm::State& state) {
    for (const Index i : {0, 1, 2, 3}) state.kind(3 + i % 2, 2 + i / 2, 3) = lbm::Cell::obstacle;
  });
  EXPECT_TRUE(out == bytes_of(std::vector(expected.velocities.begin(), expected.velocities.end())));

  std::string windows = "\xEF\xBB\xBF";
  for (const char c : text.substr(0, text.size() - 2))
    windows += c == '\n' ? "\r\n" : std::string{c};
  EXPECT_TRUE(output(with(windows)) == out);
  std::string with_blanks;
  for (const char c : text + "\n") with_blanks += c == '\n' ? " \t\n" : std::string{c};
  EXPECT_TRUE(output(with(with_blanks)) == out);
  expect_refusal(with("." + text), "in:1: row 0 of plane 0 has 9 cells");

  expect_refusal(with(text.substr(1)), "in:1: row 0 of plane 0 has 7 cells");
  expect_refusal(with(text.substr(0, 110)), "the file ends in plane 2");
  expect_refusal(with(text + text), "in:50: the file has another plane");
  expect_strict_reference(with(text), 7, "velocities[1]");
}

using Sad = Benchmark;

std::string frame(std::uint16_t width, std::uint16_t height,
                  const std::function<int(int, int)>& pixel) {
  std::vector<std::uint16_t> values{width, height};
  for (int i = 0; i < width * height; ++i) values.push_back(pixel(i % width, i / width));
  return bytes_of(values);
}

TEST_F(Sad, EverySubBlockIsTheSumOverItsPixels) {
  const auto before = [](int x, int y) { return (7 * x * x + 3 * y * y + 5 * x * y) % 256; };
  const auto after = [](int x, int y) { return y < 16 ? 255 : (11 * x * y + x) % 256; };
  const std::string out = output(
      {"sad", "-i",
       folder.write("a", frame(32, 48, before)) + "," + folder.write("b", frame(32, 48, after))});
  EXPECT_EQ(values_of<std::uint64_t>(out)[0], 12U);
  std::vector<std::uint16_t> expected;
  const auto add_sub_block = [&](int left, int top, int width, int height) {
    for (int position = 0; position < 1089; ++position) {
      int sum = 0;
      for (int y = top; y < top + height; ++y) {
        for (int x = left; x < left + width; ++x) {
          sum += std::abs(after(x, y) - before(std::clamp(x + position % 33 - 16, 0, 31),
                                               std::clamp(y + position / 33 - 16, 0, 47)));
        }
      }
      expected.push_back(sum);
    }
  };
  for (const int macroblock : {0, 1, 2, 3, 0, 1, 2, 3, 2, 3, 4, 5}) {
    for (const auto& [high, wide] :
         {std::pair{16, 16}, {8, 16}, {16, 8}, {8, 8}, {4, 8}, {8, 4}, {4, 4}}) {
      for (int i = 0; i < 256 / (high * wide); ++i) {
        add_sub_block(macroblock % 2 * 16 + i * wide % 16,
                      macroblock / 2 * 16 + i * wide / 16 * high, wide, high);
      }
    }
  }
  EXPECT_TRUE(values_of<std::uint16_t>(out, 8) == expected);
}

TEST_F(Sad, EveryInstructionSetAgrees) {
  apps::sad::State state(1, 2, false);
  state.set_frames([](Index x, Index y) { return static_cast<std::uint8_t>(37 * x * x + 91 * y); },
                   [](Index x, Index y) { return static_cast<std::uint8_t>(53 * x * y + x); });
  std::vector<std::uint16_t> expected(apps::sad::table_size);
  apps::sad::search_plain(state.frames()[1], expected.data());
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::vector<std::uint16_t> found(expected.size());
    apps::sad::search_tuned(state.frames()[1], found.data());
    EXPECT_TRUE(found == expected) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_F(Sad, RowsThatAreNotWrittenAreSearchedToo) {
  const auto dot = [](int x, int y) { return x == 5 && y == 70 ? 200 : 0; };  // Row 4 of 7.
  const std::string files = folder.write("a", frame(16, 112, [](int, int) { return 0; })) + "," +
                            folder.write("b", frame(16, 112, dot));
  EXPECT_EQ(run({"sad", "-i", files, "--json"}).number("/result/sum_of_best_sads"), 200);
}

TEST_F(Sad, MatchesTheSuite) {
  TESSERA_NEEDS_TEST_DATA();
  const std::string input = data_path("parboil/sad/default/input/");
  for (const char* variant : {"tuned", "base", "omp", "seq"}) {
    output({"sad", "-i", input + "reference.bin," + input + "frame.bin", "--variant", variant});
    EXPECT_EQ(Process({"sha256sum", folder.path("out")}).wait().out.substr(0, 64),
              "fe3e729d295a1e30b8fc0bc1b0df059befd249242739d5990126a09360face8b");
  }
}

TEST_F(Sad, AnySize) {
  for (const char* size : {"16x32", "80x176"}) expect_like_seq({"sad", "--size", size});
}

TEST_F(Sad, RefusesBadFiles) {
  const auto flat = [](int width, int height, int pixel = 0) {
    return frame(width, height, [=](int, int) { return pixel; });
  };
  const auto with = [&](const std::string& current) {
    return Words{"sad", "-i", folder.write("a", flat(16, 32)) + "," + folder.write("b", current)};
  };
  expect_refusal(with(flat(16, 16)), "b: byte 0: its header gives 16 x 16 pixels, but sides are");
  expect_refusal(with(flat(32, 32)), "but the reference has 16 x 32");
  expect_refusal(with(flat(16, 32) + "x"), "1024 bytes should follow, but 1025 do");
  expect_refusal(with(flat(16, 32, 256)), "b: byte 4: the pixel at x = 0, y = 0 is 256");
  expect_refusal({"sad", "--size", "40x32"}, "multiples of 16", 2);
  expect_strict_reference(with(flat(16, 32)), 8 + 2 * 1090, "sub-block 1 has the SAD 0");
}

using Histo = Benchmark;

TEST_F(Histo, SaturatesAndWritesTheSuitesPicture) {
  std::vector<std::uint32_t> image{1, 939, 3, 2};
  for (const auto& [bin, count] : {std::pair{0, 1}, {1, 128}, {3, 254}, {4, 256}, {5, 300}})
    image.insert(image.end(), count, bin);
  const Words words{"histo", "-i", folder.write("in", bytes_of(image)), "--repeats", "3"};
  const std::string expected =
      "BM" + bytes_of<std::uint32_t>({72, 0, 54, 40, 3, 2, 0x180001, 0, 18, 0, 0, 0, 0}) +
      bytes_of<std::uint8_t>({0, 0, 254, 0, 0, 255, 0, 0, 255, 0, 0, 0}) +
      bytes_of<std::uint8_t>({0, 0, 68, 0, 0, 203, 0, 0, 0, 0, 0, 0});
  EXPECT_EQ(output(words), expected);
  EXPECT_EQ(output(words + Words{"--tile", "100"}), expected);  // Only the merge fills a bin.
  expect_strict_reference(words, 56, "byte 56 of the picture is 254");
}

TEST_F(Histo, AnySize) {
  expect_like_seq({"histo", "--size", "1x1", "--bins", "1x1"});
  expect_like_seq({"histo", "--size", "300x200", "--bins", "3x3", "--repeats", "1"});
  expect_like_seq({"histo", "--size", "300x200", "--bins", "70001x3", "--tile", "3001"});
}

TEST_F(Histo, FailsWithAMessageOnADeviceThatCannotRunIt) {
  // PoCL would otherwise step over a division by zero.
  const Outcome outcome = Process({"env", "POCL_SIGFPE_HANDLER=0", tessera_command(), "run",
                                   "histo", "--size", "50", "--cpus", "0", "--devices", "opencl"})
                              .wait();
  EXPECT_TRUE(outcome.status == 1 || outcome.status == 2) << outcome.status;
  EXPECT_NE(outcome.err.find("tessera: "), std::string::npos);
}

TEST_F(Histo, GeneratesAsSkewedAnImageAsTheSuites) {
  TESSERA_NEEDS_TEST_DATA();
  const Words once{"histo", "--repeats", "1", "--json"};
  const Outcome own = run(once);
  const Outcome suite = run(once + Words{"-i", data_path("parboil/histo/default/input/img.bin")});
  EXPECT_NEAR(own.number("/result/used_bins") / suite.number("/result/used_bins"), 1, 0.05);
  EXPECT_NEAR(own.number("/result/full_bins") / suite.number("/result/full_bins"), 1.25, 0.75);
}

TEST_F(Histo, RefusesBadFiles) {
  const auto with = [&](const std::vector<std::uint32_t>& words) {
    return Words{"histo", "-i", folder.write("in", bytes_of(words)), "--", "1"};
  };
  expect_refusal(with({2, 1, 3}), "the file ends before all of the header");
  expect_refusal(with({2, 1, 3, 2, 5, 6}), "in: byte 20: value 1 is 6, but the histogram has 6");
  expect_refusal(with({60000, 60000, 3, 2, 5}), "14400000000 bytes should follow, but 4 do");
  expect_refusal(with({1, 1, ~0U, ~0U, 0}), "the histogram is 4294967295 x 4294967295");
  expect_refusal(with({0, 1, 1, 1}), "the image is 0 x 1");
}

}  // namespace
}  // namespace tessera::testing
