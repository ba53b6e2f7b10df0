#include <gmock/gmock.h>

#include <io/text_file.hpp>
#include <kit/gpu.hpp>
#include <kit/runner.hpp>
#include <tessera/runtime.hpp>
#include <tessera/trace.hpp>
#include <thread>

#include "support/test_data.hpp"

namespace tessera::apps::collatz {
kit::App app();
}

namespace tessera::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;
using Type = kit::Option::Type;

class Kit : public ::testing::Test {
 protected:
  Kit() {
    request.settings.set("size", "7");
    request.settings.set("tile", "3");
  }

  TemporaryFolder folder;
  kit::App app = apps::collatz::app();
  kit::Request request{.settings = kit::Settings(app.options),
                       .output = folder.path("steps.txt"),
                       .runtime = {.cpus = 2, .devices = "none"}};
};

TEST(KitGpu, IsStartedWhereTheCoresWouldTakeLonger) {
  EXPECT_FALSE(kit::repays_gpu({.core_seconds = 0.01}, {.cpus = 1}));
  EXPECT_TRUE(kit::repays_gpu({.core_seconds = 3}, {.cpus = 1}));
  EXPECT_FALSE(kit::repays_gpu({.core_seconds = 3}, {.cpus = 16}));
  EXPECT_TRUE(kit::repays_gpu({.core_seconds = 3, .most_cores = 1}, {.cpus = 16}));
  EXPECT_FALSE(kit::repays_gpu({.core_seconds = 3, .gpu_seconds = 3}, {.cpus = 1}));
  EXPECT_FALSE(kit::repays_gpu({.core_seconds = 3, .copied_bytes = 1e12}, {.cpus = 1}));
}

TEST(KitSettings, KeepARealWithinItsRange) {
  kit::Settings settings({{.name = "any", .type = Type::real},
                          {.name = "share", .type = Type::real, .range = kit::Range::from(0, 1)},
                          {.name = "cost", .type = Type::real, .range = kit::Range::from(0)},
                          {.name = "rate", .type = Type::real, .range = kit::Range::above(0)},
                          {.name = "zoom", .type = Type::real, .range = kit::Range::above(0, 1)}});
  const auto refuses = [&](const char* name, const char* text, const char* message) {
    EXPECT_THAT([&] { settings.set(name, text); }, ThrowsMessage<OptionError>(HasSubstr(message)));
  };
  refuses("any", "nan", "--any takes a number, not 'nan'");
  refuses("any", "-inf", "--any takes a number, not '-inf'");
  refuses("share", "1.01", "--share takes a number from 0 to 1, not '1.01'");
  refuses("cost", "inf", "--cost takes a number of at least 0, not 'inf'");
  refuses("rate", "0", "--rate takes a number above 0, not '0'");
  refuses("zoom", "0", "--zoom takes a number above 0 and at most 1, not '0'");
  settings.set("share", "0");
  settings.set("zoom", "1");
  EXPECT_EQ(settings.real("share"), 0);
  EXPECT_EQ(settings.real("zoom"), 1);
}

TEST_F(Kit, RunsChecksAndSaves) {
  request.settings.check = true;
  const kit::Result result = kit::run(app, request);
  EXPECT_EQ(result.tasks, 3U);
  EXPECT_THAT(result.workers, ElementsAre("cpu0", "cpu1"));
  EXPECT_EQ(std::get<std::int64_t>(result.figures.at(0).value), 16);
  EXPECT_EQ(result.difference, std::nullopt);
  EXPECT_EQ(read_file(request.output), "0\n1\n7\n2\n5\n8\n16\n");
}

TEST_F(Kit, AWrongResultIsLocatedAndNotSaved) {
  request.settings.check = true;
  app.variants[0].run = [](std::any&, kit::Run&) {};
  EXPECT_EQ(kit::run(app, request).difference, "2 takes 1 steps, not 0");
  EXPECT_THAT(folder.names(), IsEmpty());
}

TEST_F(Kit, AFailureWhileSavingKeepsTheOldOutput) {
  folder.write("steps.txt", "old");
  app.formats[0].save = [](const std::any&, const kit::Write& write) {
    write("half");
    throw Error("broken");
  };
  EXPECT_THROW(kit::run(app, request), Error);
  EXPECT_EQ(read_file(request.output), "old");
  EXPECT_THAT(folder.names(), ElementsAre("steps.txt"));
}

TEST_F(Kit, ATraceThatFillsTheDiskMakesRoomForTheOutput) {
  request.runtime.trace = folder.path("trace");
  request.settings.set("size", "30000");
  request.settings.set("tile", "2");
  std::uintmax_t full = 0;
  app.formats[0].save = [&](const std::any&, const kit::Write& write) {
    const std::uintmax_t size = std::filesystem::file_size(request.runtime.trace);
    full = std::max(full, size);
    if (size == full) throw Error("cannot write: No space left on device");
    write("all");
  };
  EXPECT_THAT(kit::run(app, request).trace_error.value_or(""), HasSubstr("to make room"));
  EXPECT_EQ(read_file(request.output), "all");
  EXPECT_FALSE(Trace(request.runtime.trace).complete());
}

TEST_F(Kit, TheClockStandsWhileAFrameIsDrawn) {
  using Clock = std::chrono::steady_clock;
  request.frames = folder.path("frames");
  EXPECT_THROW(kit::run(app, request), OptionError);
  Clock::duration drawing{};
  app.extent = [](const std::any&) { return kit::Region{}; };
  app.picture = [&](const std::any&, const kit::Window& window) {
    const auto start = Clock::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    drawing += Clock::now() - start;
    return window.blank(visual::Image::Channels::rgb);
  };
  app.variants[0].run = [](std::any&, kit::Run& run) {
    for (Index step = 0; step < 5; ++step) run.frame(step);
  };
  const auto start = Clock::now();
  const kit::Result result = kit::run(app, request);
  EXPECT_LE(result.seconds, std::chrono::duration<double>(Clock::now() - start - drawing).count());
  EXPECT_EQ(result.frames, 6U);
}

TEST_F(Kit, ATasksErrorArrivesAndLeavesATrace) {
  request.runtime.trace = folder.path("trace");
  app.variants[0].run = [](std::any&, kit::Run& run) {
    run.runtime().submit("fail", [] { throw std::domain_error("bad"); });
  };
  EXPECT_THROW(kit::run(app, request), std::domain_error);
  EXPECT_EQ(Trace(request.runtime.trace).task_count(), 1U);
}

TEST_F(Kit, TheWarmUpIsInNeitherTheCountNorTheTrace) {
  int warm_ups = 0;
  app.variants[0].warm_up = [&](const std::any&, Runtime& runtime) {
    runtime.submit("warm", [&] { ++warm_ups; });
  };
  EXPECT_EQ(kit::run(app, request).tasks, 3U);
  request.runtime.trace = folder.path("trace");
  EXPECT_EQ(kit::run(app, request).tasks, 3U);
  EXPECT_EQ(Trace(request.runtime.trace).task_count(), 3U);
  EXPECT_EQ(warm_ups, 2);
}

TEST_F(Kit, RefusesBeforeItMakesTheProblem) {
  app.generate = [](const kit::Settings&) -> std::any { throw std::logic_error("too late"); };
  std::vector<kit::Request> bad(5, request);
  bad[0].output = folder.path("no/steps.txt");
  bad[1].output = folder.path("steps.gif");
  bad[2].runtime.trace = folder.path("no/trace");
  bad[3].runtime.scheduler = "absent";
  bad[4].settings.inputs = {"unwanted"};
  for (const kit::Request& refused : bad) EXPECT_THROW(kit::run(app, refused), Error);
}

TEST(Settings, ReadsSizesInEveryForm) {
  kit::Settings settings({{.name = "size", .type = Type::size, .preset = "010"}});
  EXPECT_EQ(settings.size("size").height, 10);
  EXPECT_EQ(settings.size("size").depth, 1);
  settings.set("size", "3x4");
  EXPECT_EQ(settings.size("size").width, 3);
  EXPECT_EQ(settings.size("size").height, 4);
  for (const char* bad : {"", "0", "-1", "3x", "x3", "1x2x3", "1.5", "99999999999999999999"}) {
    EXPECT_THAT([&] { settings.set("size", bad); },
                ThrowsMessage<OptionError>(HasSubstr("--size takes N or WxH")));
  }
}

TEST(Settings, ChecksNumbersAndChoices) {
  kit::Settings settings({{.name = "dt", .type = Type::real},
                          {.name = "edge", .type = Type::text, .choices = {"dead", "torus"}}});
  EXPECT_FALSE(settings.has("dt"));
  settings.set("dt", "2.5e-1");
  EXPECT_EQ(settings.real("dt"), 0.25);
  EXPECT_THROW(settings.set("dt", "nan"), OptionError);
  EXPECT_THAT([&] { settings.set("edge", "open"); },
              ThrowsMessage<OptionError>(HasSubstr("dead, torus")));
}

TEST(TextFile, CountsLinesHoweverTheyEnd) {
  for (const char* bytes : {"a\n\nb", "a\r\n\r\nb\r\n", "a\r\rb\r", "\xEF\xBB\xBF\x61\n\nb\n"}) {
    const io::TextFile file("f", bytes);
    EXPECT_EQ(file.text().front(), 'a');
    EXPECT_THAT([&] { file.fail(&file.text()[file.text().find('b')], "cause"); },
                ThrowsMessage<Error>("f:3: cause"));
  }
}

TEST(TextFile, SaysWhyAFileCannotBeRead) {
  TemporaryFolder folder;
  const std::string wide = folder.write("wide", std::string_view("\xFF\xFEx\0", 4));
  for (const auto& [path, cause] :
       std::map<std::string, std::string>{{wide, "UTF-16"},
                                          {"/dev/zero", "not plain text"},
                                          {folder.path(), "Is a directory"},
                                          {folder.path("absent"), "No such file"}}) {
    EXPECT_THAT([&] { const io::TextFile file(path); }, ThrowsMessage<Error>(HasSubstr(cause)));
  }
  EXPECT_EQ(io::excerpt("a\x1b"), "'a\\x1b'");
}

TEST(Image, TakesAnyShapeUpToItsLimit) {
  EXPECT_THROW(visual::Image(1 << 16, 1 << 16, visual::Image::Channels::grey), Error);
  EXPECT_THROW(visual::Image(1, 0, visual::Image::Channels::grey), Error);
  EXPECT_THAT(visual::Image(3, 2, visual::Image::Channels::rgb).png(), HasSubstr("PNG"));
  // By default, libpng refuses a side of over a million.
  EXPECT_THAT(visual::Image(1 << 20, 1, visual::Image::Channels::grey).png(), HasSubstr("IEND"));
}

}  // namespace
}  // namespace tessera::testing
