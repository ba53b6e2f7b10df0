// A picture is added to a finished trace, and tells where each tile lies.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cmath>

#include "sketch.hpp"

namespace tessera::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Area = Trace::Area;

class TracePicture : public ::testing::Test {
 protected:
  TracePicture() {
    auto& lane = sketch.writer.lane(0);
    lane.add(TracedStore{1, "field", "grid", 8, {10, 6, 1}, {4, 4, 1}});
    lane.add(TracedStore{2, "A", "matrix", 8, {10, 6, 1}, {4, 4, 1}});
    lane.add(TracedStore{3, "elsewhere", "grid", 8, {10, 6, 1}, {4, 4, 1}});
    lane.add(TracedStore{4, "", "value", 8, {1, 1, 1}, {1, 1, 1}});
    sketch.next("task", 0, 0, 1,
                {use(Mode::write, 1, 0), use(Mode::write, 1, 5), use(Mode::write, 2, 2),
                 use(Mode::write, 3), use(Mode::write, 4), use(Mode::write, 5)});
    picture.pixels.back() = 7;
  }

  Sketch sketch;
  Trace::Picture picture{30,
                         20,
                         3,
                         std::vector<std::uint8_t>(1800),
                         {{"field", -2, 1, 2, 0.5}, {"A"}, {"elsewhere", 30, 0}, {"absent"}}};
};

TEST_F(TracePicture, PlacesTheTilesOfNamedStores) {
  const Trace before = sketch.finish(9);
  EXPECT_EQ(before.picture(), nullptr);
  EXPECT_EQ(before.area(0), std::nullopt);

  add_picture(sketch.path, {1, 1, 1, {0}});
  add_picture(sketch.path, picture);
  const Trace trace(sketch.path);
  EXPECT_TRUE(trace.complete());
  EXPECT_EQ(trace.end(), 9);
  ASSERT_NE(trace.picture(), nullptr);
  EXPECT_EQ(trace.picture()->pixels, picture.pixels);
  const auto area = [&](int use) { return trace.area(trace.uses(0)[use].tile()); };
  EXPECT_EQ(area(0), (Area{0, 1, 6, 3}));    // Cut by the picture's edge.
  EXPECT_EQ(area(1), (Area{14, 3, 18, 4}));  // The last tile is smaller.
  EXPECT_EQ(area(2), (Area{0, 8, 4, 10}));   // Rows go down.
  for (const int use : {3, 4, 5}) EXPECT_EQ(area(use), std::nullopt);
}

TEST_F(TracePicture, ThatCannotBeAddedLeavesTheTraceAsItWas) {
  const auto expect_refusal = [&](const Trace::Picture& given, const char* cause) {
    const std::string before = read_file(sketch.path);
    EXPECT_THAT([&] { add_picture(sketch.path, given); },
                ThrowsMessage<TraceError>(HasSubstr(cause)));
    EXPECT_EQ(read_file(sketch.path), before);
  };
  expect_refusal(picture, "has not ended");
  sketch.finish();
  expect_refusal({2, 2, 1, {0}}, "a byte for each");
  expect_refusal({1, 1, 1, {0}, {{"A", NAN}}}, "finite");

  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{100'000, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  expect_refusal({400, 400, 1, std::vector<std::uint8_t>(160'000)}, "too large");
  setrlimit(RLIMIT_FSIZE, &before);
}

}  // namespace
}  // namespace tessera::testing
