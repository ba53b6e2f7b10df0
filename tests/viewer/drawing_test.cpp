// The index, and the window drawn with no display.
#include <gmock/gmock.h>

#include <random>

#include "common.hpp"
#include "support/command.hpp"

namespace tessera::testing {
namespace {

using ::testing::HasSubstr;
using viewer::Lanes;
using viewer::Span;
using viewer::Viewer;

viewer::ViewOptions offscreen(const Sketch& sketch) {
  return {.traces = {sketch.path}, .png = "-"};
}

std::vector<ImU32> pixels_of(const viewer::ViewOptions& options) {
  Viewer viewer(options);
  viewer.settle();
  return viewer.window().pixels().pixels;
}

TEST(ViewerLanes, AgreeWithAPlainListAtEveryZoom) {
  // An idle hour makes the keys coarse, and the tasks are submitted in another order than they ran.
  std::mt19937 random(1);
  std::vector<Span> spans;
  for (std::int64_t now = 0; spans.size() < 3000;) {
    const auto length = static_cast<std::int64_t>(1 + random() % (random() % 50 ? 100 : 100'000));
    spans.push_back({now, now + length});
    now += length + static_cast<std::int64_t>(random() % 50);
    if (spans.size() == 2000) now += 3'600'000 * ms;
  }
  std::vector<Span> shuffled = spans;
  std::shuffle(shuffled.begin(), shuffled.end(), random);
  Sketch sketch;
  for (const Span& span : shuffled) sketch.next("task", 1, span.from, span.to);
  const Lanes lanes(sketch.finish());

  ASSERT_EQ(lanes.span_count(1), spans.size());
  std::int64_t busy = 0;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    ASSERT_EQ(shuffled[lanes.span(1, i).item].from, spans[i].from);
    ASSERT_EQ(lanes.count_before(1, spans[i].from), i);
    ASSERT_EQ(lanes.span_at(1, spans[i].from, 0)->to, spans[i].to);
    ASSERT_EQ(lanes.busy(1, 0, spans[i].from + 1), busy + 1);
    busy += spans[i].to - spans[i].from;
  }
  EXPECT_EQ(lanes.gap_at(1, 1000 * ms).from, spans[1999].to);
  EXPECT_EQ(lanes.gap_at(1, 1000 * ms).to, spans[2000].from);

  std::vector<viewer::Block> blocks;
  for (std::int64_t column = 1; column < lanes.end(); column *= 7) {
    lanes.blocks(1, 0, lanes.end(), column, blocks);
    EXPECT_LE(std::ssize(blocks), 2 * (lanes.end() / column + 1));
    std::size_t next = 0;
    for (const viewer::Block& block : blocks) {
      ASSERT_EQ(block.span.from, spans[next].from);
      for (std::size_t i = 0; i < block.count; ++i, ++next) {
        ASSERT_TRUE(block.count == 1 || spans[next].to - spans[next].from <= column);
      }
      ASSERT_EQ(block.span.to, spans[next - 1].to);
    }
    EXPECT_EQ(next, spans.size());
  }
}

TEST(ViewerLanes, ACrowdIsAsBusyAsItsTasks) {
  Sketch sketch;
  for (int i = 0; i < 3000; ++i) sketch.next("task", 0, i * 100, i * 100 + 25);
  const Lanes lanes(sketch.finish());
  std::vector<viewer::Block> blocks;
  for (const std::int64_t column : {1000, 10'000}) {
    lanes.blocks(0, 0, lanes.end(), column, blocks);
    ASSERT_EQ(std::ssize(blocks), 300'000 / column);
    for (const viewer::Block& block : blocks) ASSERT_NEAR(block.busy, 0.25, 0.03);
  }
}

TEST(ViewerLanes, LeaveAParentsPausesToItsChildren) {
  Sketch sketch;
  sketch.add({.name = "parent", .child_scope = 1, .started = 0, .ended = 100});
  sketch.add({.name = "child", .scope = 1, .submitted = 10, .started = 30, .ended = 60});
  sketch.add({.name = "other", .sequence = 1, .child_scope = 2, .worker = 1, .ended = 100});
  // They come in no order, and the scope 9 has lost its parent.
  for (const TracedPause pause :
       {TracedPause{2, 50, 60}, {9, 0, 5}, {1, 90, 95}, {2, 10, 30}, {1, 20, 70}}) {
    sketch.writer.lane(0).add(pause);
  }
  const Lanes lanes(sketch.finish());
  ASSERT_EQ(lanes.span_count(0), 4U);
  ASSERT_EQ(lanes.span_count(1), 3U);
  EXPECT_EQ(lanes.busy(0, 0, 100), 20 + 30 + 20 + 5);
  EXPECT_EQ(lanes.span_at(1, 40, 0)->to, 50);
  EXPECT_EQ(lanes.span_at(1, 99, 0)->item, 1U);
  EXPECT_EQ(lanes.span_at(0, 10, 0)->item, 0U);
  EXPECT_FALSE(lanes.span_at(0, 25, 0));
  EXPECT_EQ(lanes.span_at(0, 40, 0)->item, 2U);
  EXPECT_EQ(lanes.span_at(0, 80, 0)->from, 70);
}

TEST(ViewerDrawing, TasksLieAtTheirTimesOnTheirLanes) {
  Sketch sketch;
  write_small_run(sketch);
  Viewer viewer(offscreen(sketch));
  viewer.settle();
  const auto bar = [&](int name) {
    return find(viewer.window().pixels(), plot::dark.category(name), lanes_part);
  };
  const float per_ms = (bar(2).right - bar(0).left) / 100;
  EXPECT_GT(per_ms, 8);
  EXPECT_NEAR(bar(0).width(), 40 * per_ms, 2);
  EXPECT_NEAR(bar(1).left - bar(0).left, 40 * per_ms, 2);
  EXPECT_NEAR(bar(3).left - bar(0).left, 45 * per_ms, 2);
  EXPECT_EQ(bar(3).top, bar(0).top);
  EXPECT_GT(bar(1).top, bar(0).bottom);
  EXPECT_GT(bar(2).top, bar(1).bottom);
}

TEST(ViewerDrawing, ASearchShowsOneTaskInACrowd) {
  Sketch sketch;
  for (int i = 0; i < 20'000; ++i)
    sketch.next(i == 7001 ? "Rare" : "common", 0, i * 10, i * 10 + 9);
  sketch.finish();
  Viewer viewer(offscreen(sketch));
  const auto rare_pixels = [&] {
    viewer.settle();
    const auto row = viewer.window().pixels().pixels.begin() + 140 * 1440;
    return std::count(row, row + 1050, viewer::ink(plot::dark.category(1)));
  };
  viewer.workspace()->scene.search("rar");
  EXPECT_EQ(rare_pixels(), 2);
  viewer.workspace()->scene.search("absent");
  EXPECT_EQ(rare_pixels(), 0);
}

TEST(ViewerDrawing, ShowsAndFindsAPolicysNotes) {
  std::vector<std::vector<ImU32>> drawn;
  for (const char* note : {"Stolen %s##a", "Stolen %s##b"}) {
    Sketch sketch;
    sketch.writer.lane(0).add(TracedNote{0, 2, note});
    write_small_run(sketch);
    Viewer viewer(offscreen(sketch));
    viewer::Scene& scene = viewer.workspace()->scene;
    scene.search("stol");
    scene.go_to_next_match();
    EXPECT_EQ(scene.selected.span.item, 2U);
    viewer.settle();
    drawn.push_back(viewer.window().pixels().pixels);
  }
  EXPECT_TRUE(drawn[0] != drawn[1]);
}

TEST(ViewerDrawing, StepsAlongALaneThroughTasksThatTakeNoTime) {
  Sketch sketch("", 0, Trace::RunKind::dry);
  for (int i = 0; i < 4; ++i) sketch.next("instant", 0, i / 3 * 50, i / 3 * 50);
  sketch.finish();
  Viewer viewer(offscreen(sketch));
  viewer::Scene& scene = viewer.workspace()->scene;
  Nodes visited;
  for (const char* key : {".", ".", ".", ".", ",", ",", "2"}) {
    viewer.workspace()->press(key);
    viewer.settle();
    visited.push_back(scene.selected.span.item);
  }
  EXPECT_EQ(visited, (Nodes{0, 1, 2, 3, 2, 1, 1}));
  EXPECT_THAT(scene.run().warning(), HasSubstr("Dry run"));
}

TEST(ViewerDrawing, NamesStayText) {
  // ImGui would draw each pair alike, or crash, if it took a name for a label or a format.
  const std::vector<std::pair<std::string, std::string>> pairs{
      {"a##b", "a##c"}, {"%s%s%n%%", "%s%s%n%"},          {"\"<b>\"", "'<b>'"}, {"任务", "задача"},
      {"😀", "😁"},     {std::string("a\0b", 3), "a\xff"}};
  for (const auto& [one, other] : pairs) {
    std::vector<std::vector<ImU32>> drawn;
    for (const std::string& name : {one, other}) {
      Sketch sketch;
      sketch.writer.lane(0).add(TracedStore{1, name, "value", 8, {1, 1, 1}, {1, 1, 1}});
      sketch.next(name, 0, 0, 10, {use(Mode::write, 1)});
      sketch.next(name, 1, 10, 20, {use(Mode::write, 1)});
      sketch.finish();
      Viewer viewer(
          {.traces = {sketch.path}, .png = "-", .width = 900, .height = 700, .select = 1});
      for (const char* key : {"1", "2", "4"}) {
        viewer.workspace()->press(key);
        viewer.settle();
      }
      const std::vector<ImU32>& pixels = viewer.window().pixels().pixels;
      drawn.emplace_back(pixels.begin() + 48 * 900, pixels.begin() + 76 * 900);  // The legend.
    }
    EXPECT_TRUE(drawn[0] != drawn[1]) << one;
  }
}

TEST(ViewerDrawing, EveryPanelCopesWithAnEmptyTraceAndASmallWindow) {
  Sketch empty;
  empty.finish();
  Sketch small;
  write_small_run(small);
  for (const auto& traces : {std::vector{empty.path}, {small.path, empty.path}}) {
    Viewer viewer({.traces = traces, .png = "-", .width = 640, .height = 400, .scale = 1.5});
    for (const char* key : {"1", "2", "3", "n", "4", "5", "c", "c", "c", "m", "m", "p", "z", "."}) {
      viewer.workspace()->press(key);
      viewer.settle();
    }
    EXPECT_EQ(viewer.window().pixels().width, 960);
  }
}

TEST(ViewerDrawing, TwoTracesShareAnAxisAndTheirColours) {
  Sketch first;
  write_small_run(first);
  Sketch later;
  later.add({.name = "third", .submitted = 500 * ms, .started = 500 * ms, .ended = 550 * ms});
  later.add({.name = "new",
             .sequence = 1,
             .submitted = 550 * ms,
             .started = 550 * ms,
             .ended = 551 * ms});
  later.finish();
  Viewer viewer({.traces = {first.path, later.path}, .png = "-"});
  viewer.settle();
  const viewer::Bitmap& pixels = viewer.window().pixels();
  const viewer::Rect a = find(pixels, plot::dark.category(0), lanes_part);
  const viewer::Rect b = find(pixels, plot::dark.category(2), {20, 104, 700, 500});
  EXPECT_EQ(b.left, a.left);
  EXPECT_NEAR(b.width(), a.width() * 50 / 40, 2);
  EXPECT_GT(find(pixels, plot::dark.category(4), legend_part).width(), 0);
}

TEST(ViewerDrawing, FromAloneShowsTheRestOfTheRun) {
  Sketch sketch;
  write_small_run(sketch);
  Viewer viewer({.traces = {sketch.path}, .png = "-", .from = 0.06});
  EXPECT_NEAR(viewer.workspace()->scene.view.from, 60 * ms, 1);
  EXPECT_NEAR(viewer.workspace()->scene.view.to, 100 * ms, 1);
}

TEST(ViewerDrawing, TheSameOptionsGiveTheSamePixels) {
  Sketch sketch;
  write_small_run(sketch);
  viewer::ViewOptions options = offscreen(sketch);
  options.select = 1;
  const std::vector<ImU32> dark = pixels_of(options);
  EXPECT_TRUE(dark == pixels_of(options));
  EXPECT_EQ(dark[0], viewer::ink(plot::dark.background));
  options.theme = "light";
  EXPECT_EQ(pixels_of(options)[0], viewer::ink(plot::light.background));
}

Outcome view(std::vector<std::string> arguments, const std::string& setting = "LANG=C") {
  arguments.insert(arguments.begin(), {"env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", setting,
                                       tessera_command(), "view"});
  return Process(std::move(arguments)).wait();
}

TEST(ViewerCommand, WritesAPngWithNoDisplayOrFonts) {
  Sketch sketch;
  write_small_run(sketch);
  const std::string png = sketch.folder.path("view.png");
  const std::string no_fonts = sketch.folder.write("fonts.conf", "<fontconfig></fontconfig>");
  const Outcome outcome = view({sketch.path, "--png", png, "--width", "768", "--height", "512"},
                               "FONTCONFIG_FILE=" + no_fonts);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(read_file(png).substr(12, 12), std::string("IHDR\0\0\3\0\0\0\2\0", 12));
}

TEST(ViewerCommand, WithNoDisplayNamesTheOtherWays) {
  Sketch sketch;
  write_small_run(sketch);
  const Outcome outcome = view({sketch.path});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("no display"), HasSubstr("--png"), HasSubstr("--html")));
}

TEST(ViewerCommand, NamesWhatIsWrong) {
  Sketch sketch;
  write_small_run(sketch);
  const std::string png = sketch.folder.path("view.png");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{sketch.folder.write("notes.txt", "This is not a trace at all."), "--png", png},
       "notes.txt"},
      {{sketch.path, "--png", sketch.folder.path("absent/view.png")}, "absent/view.png"},
      {{sketch.path, "--png", png, "--select", "4"}, "4 tasks"},
      {{sketch.path, "--png", png, "--colour", "red"}, "kernel"},
      {{sketch.path, "--png", png, "--width", "10"}, "640"},
      {{sketch.path, "--png", png, "--from", "2", "--to", "1"}, "--to"},
      {{sketch.path, "--png", sketch.path}, "trace"},
      {{"--png", png}, "trace"}};
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = view(arguments);
    EXPECT_THAT(outcome.status, ::testing::AnyOf(1, 2)) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(png));
}

}  // namespace
}  // namespace tessera::testing
