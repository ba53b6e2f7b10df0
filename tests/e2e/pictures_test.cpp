// The apps' pictures, in traces and as frames.
#include <gmock/gmock.h>

#include <algorithm>
#include <tessera/trace.hpp>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

class Pictures : public ::testing::Test {
 protected:
  static Outcome run(Words words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
    words.insert(words.end(), {"--devices", "none", "--json"});
    return run_tessera(words);
  }

  Trace traced(const Words& words) {
    const Outcome outcome = run(words, {"--trace", folder.path("trace")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Trace(folder.path("trace"));
  }

  /// Expects every pixel that is not black to lie in a tile that some task writes. Returns how many
  /// there are.
  static int lit_pixels(const Trace& trace) {
    const Trace::Picture& picture = *trace.picture();
    std::vector<std::uint8_t> uncovered = picture.pixels;
    for (Trace::Node task = 0; task < trace.task_count(); ++task) {
      for (const Trace::Use use : trace.uses(task)) {
        const auto area = trace.area(use.tile());
        if (!area || use.mode() == Mode::read) continue;
        for (auto y = static_cast<Index>(area->top); y < static_cast<Index>(area->bottom); ++y) {
          std::fill_n(uncovered.begin() + y * picture.width + static_cast<Index>(area->left),
                      static_cast<Index>(area->right - area->left), 0);
        }
      }
    }
    EXPECT_EQ(std::ranges::max(uncovered), 0);
    return static_cast<int>(std::ssize(picture.pixels) - std::ranges::count(picture.pixels, 0));
  }

  TemporaryFolder folder;
  // It flies up and to the left.
  Words glider{"run", "life", "-i", folder.write("glider.rle", "x = 3, y = 3\n3o$o$bo!\n")};
};

TEST_F(Pictures, CholeskysTilesCoverItsTriangle) {
  const Trace trace = traced({"run", "cholesky", "--size", "100", "--tile", "32"});
  ASSERT_NE(trace.picture(), nullptr);
  EXPECT_EQ(lit_pixels(trace), 100 * 101 / 2);
  EXPECT_EQ(trace.area(trace.uses(1)[1].tile()), (Trace::Area{0, 32, 32, 64}));  // The first trsm.
}

TEST_F(Pictures, LifesTilesCoverItsCellsOnThePlaneAndOnABoard) {
  glider.insert(glider.end(), {"--steps", "600", "--tile", "64"});
  const Trace plane = traced(glider);
  ASSERT_NE(plane.picture(), nullptr);
  EXPECT_GT(plane.picture()->width, 150);  // All the way that it came.
  EXPECT_EQ(lit_pixels(plane), 5);

  glider.insert(glider.end(), {"--size", "400x350"});
  const Trace board = traced(glider);
  ASSERT_NE(board.picture(), nullptr);
  EXPECT_EQ(std::pair(board.picture()->width, board.picture()->height), std::pair(400, 350));
  EXPECT_EQ(lit_pixels(board), 5);
}

TEST_F(Pictures, EachFrameIsTheOutputOfThatManySteps) {
  const Words life{"run", "life", "--size", "150x70", "--tile", "64"};
  for (const char* variant : {"tiled", "seq"}) {
    const Outcome filmed = run(life, {"--steps", "25", "--frame-every", "10", "--variant", variant,
                                      "--frames", folder.path(variant), "--check"});
    EXPECT_EQ(filmed.text("/check"), "passed");
    EXPECT_EQ(filmed.number("/frames"), 4);
  }
  int frame = 0;
  for (const char* steps : {"0", "10", "20", "25"}) {
    run(life, {"--steps", steps, "-o", folder.path("out.png")});
    const std::string name = "/frame-00000" + std::to_string(frame++) + ".png";
    EXPECT_EQ(read_file(folder.path("tiled" + name)), read_file(folder.path("out.png")));
    EXPECT_EQ(read_file(folder.path("seq" + name)), read_file(folder.path("out.png")));
  }
}

TEST_F(Pictures, CholeskyHasAFrameForEachColumnOfTiles) {
  const Outcome filmed = run({"run", "cholesky", "--size", "100", "--tile", "40", "--check"},
                             {"--frames", folder.path("a/b"), "-o", folder.path("out.png")});
  EXPECT_EQ(filmed.text("/check"), "passed");
  EXPECT_EQ(filmed.number("/frames"), 4);
  EXPECT_NE(read_file(folder.path("a/b/frame-000001.png")),
            read_file(folder.path("a/b/frame-000002.png")));
  EXPECT_EQ(read_file(folder.path("a/b/frame-000003.png")), read_file(folder.path("out.png")));
}

TEST_F(Pictures, FramesThatCannotBeWrittenAreRefused) {
  EXPECT_THAT(run(glider, {"--frames", folder.path("glider.rle")}).err,
              HasSubstr("cannot make the folder"));
  EXPECT_EQ(run(glider, {"--frame-every", "2"}).status, 2);
  EXPECT_EQ(run(glider, {"--frames", folder.path("f"), "--frame-every", "0"}).status, 2);
  EXPECT_THAT(folder.names(), ElementsAre("glider.rle"));
}

}  // namespace
}  // namespace tessera::testing
