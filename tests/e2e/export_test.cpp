// Exports, through the command, as the tools that they are for read them.
#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "support/command.hpp"
#include "unit/trace/sketch.hpp"

namespace tessera::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using Words = std::vector<std::string>;

bool installed(const char* program) {
  return Process({"sh", "-c", "command -v $0", program}).wait().status == 0;
}

Words lines_with(const std::string& text, std::string_view part) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.find(part) != std::string::npos) lines.push_back(line);
  }
  return lines;
}

const Words odd_names{"say \"hi\", twice",
                      "two\nlines",
                      "%s %n {}",
                      "<b>&amp;</b>",
                      "=1+1",
                      "bad\xff\xc3",
                      "続く задача",
                      "",
                      "\\N\\",
                      "n0 # x",
                      std::string("nul\0\x1b[2J", 8),
                      std::string(20'000, 'w')};

class Export : public ::testing::Test {
 protected:
  /// A chain through all workers, with a task for each odd name.
  void chain() {
    for (int i = 0; i < std::ssize(odd_names); ++i) {
      sketch.next(odd_names[i], i % 3, i * 1000L, i * 1000L + 1000, {use(Mode::write, 1)});
    }
  }

  /// 6 tasks in 7 slices, with 4 dependencies and 2 transfers that overlap.
  void awkward_run() {
    auto& lane = sketch.writer.lane(0);
    lane.add(TracedStore{1, "A", "matrix", 8, {8, 8, 1}, {4, 4, 1}});
    sketch.add({.name = "parent",
                .sequence = sketch.sequence++,
                .child_scope = 1,
                .priority = 3,
                .started = 10,
                .ended = 1500},
               {use(Mode::write, 1, 2)});
    lane.add(TracedPause{1, 100, 400});
    sketch.add({.name = "child", .scope = 1, .submitted = 50, .started = 100, .ended = 400});
    // The device's clock is early, and its tasks overlap.
    sketch.next("early", Sketch::gpu, 1490, 2000, {use(Mode::write, 1, 2)});
    sketch.next("overlaps", Sketch::gpu, 1995, 3000, {use(Mode::write, 1, 2)});
    for (int i = 0; i < 2; ++i) {
      sketch.add({.name = "dropped",
                  .sequence = sketch.sequence++,
                  .outcome = Trace::Outcome::cancelled,
                  .worker = 1,
                  .started = 3000,
                  .ended = 3000},
                 {use(Mode::write, 1, 2)});
      lane.add(TracedTransfer{1, 2, 0, 1, 128, 1000 + i, 1400 + i});
    }
  }

  /// Returns what the command printed. The file is `output`.
  Outcome run(const std::string& format) {
    if (!std::exchange(finished, true)) sketch.finish();
    Outcome outcome =
        run_tessera({"export", trace, "--format", format, "--output", output, "--json"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  std::string exported(const std::string& format) {
    run(format);
    return read_file(output);
  }

  std::string read_by(Words command, const std::string& format) {
    run(format);
    command.push_back(output);
    const Outcome outcome = Process(command).wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, IsEmpty());
    return outcome.out;
  }

  /// Four tiles a side: 4 potrf, 6 trsm, 6 syrk and 4 gemm, with 30 dependencies.
  void cholesky() {
    trace = sketch.folder.path("cholesky.trace");
    run_tessera({"run", "cholesky", "--size", "128", "--tile", "32", "--trace", trace});
  }

  Sketch sketch;
  bool finished = false;
  std::string trace = sketch.path;
  std::string output = sketch.folder.path("output");
};

TEST_F(Export, PajeIsReadByPjDump) {
  if (!installed("pj_dump")) GTEST_SKIP() << "pj_dump, of the package pajeng, is not installed";
  awkward_run();
  std::string rows = read_by({"pj_dump", "--float-precision=9"}, "paje");
  EXPECT_THAT(lines_with(rows, "State,"), SizeIs(7));
  EXPECT_THAT(lines_with(rows, ", Dependency,"), SizeIs(4));
  EXPECT_THAT(lines_with(rows, ", Transfer,"), SizeIs(2));
  EXPECT_THAT(rows, HasSubstr("State, cpu0, Task, 0.000000400, 0.000001500"));

  cholesky();
  rows = read_by({"pj_dump"}, "paje");
  EXPECT_THAT(lines_with(rows, "State,"), SizeIs(20));
  EXPECT_THAT(lines_with(rows, ", Dependency,"), SizeIs(30));
}

TEST_F(Export, PajeKeepsNamesText) {
  if (!installed("pj_dump")) GTEST_SKIP() << "pj_dump, of the package pajeng, is not installed";
  chain();
  const std::string rows = read_by({"pj_dump"}, "paje");
  EXPECT_THAT(lines_with(rows, "State,"), SizeIs(odd_names.size()));
  for (const std::string name : {R"(say \x22hi\x22, twice)", R"(two\x0alines)", "%s %n {}",
                                 R"(bad\xff\xc3)", "続く задача", "n0 # x"}) {
    EXPECT_THAT(rows, HasSubstr(", " + name + "\n"));
  }
}

TEST_F(Export, DotIsDrawnWithNamesAsText) {
  if (!installed("dot")) GTEST_SKIP() << "dot, of the package graphviz, is not installed";
  chain();
  std::string svg = read_by({"dot", "-Tsvg"}, "dot");
  EXPECT_THAT(lines_with(svg, "class=\"node\""), SizeIs(odd_names.size()));
  for (const std::string name :
       {"say &quot;hi&quot;, twice", "lines", "%s %n {}", "&lt;b&gt;&amp;amp;&lt;/b&gt;",
        R"(bad\xff\xc3)", "続く задача", R"(\N\)"}) {
    EXPECT_THAT(svg, HasSubstr(">" + name + "</text>"));
  }

  cholesky();
  svg = read_by({"dot", "-Tsvg"}, "dot");
  EXPECT_THAT(lines_with(svg, "class=\"node\""), SizeIs(20));
  EXPECT_THAT(lines_with(svg, "class=\"edge\""), SizeIs(30));
}

TEST_F(Export, CsvHasARowForEachTask) {
  awkward_run();
  const Words rows = lines_with(exported("csv"), ",");
  ASSERT_THAT(rows, SizeIs(7));
  EXPECT_THAT(rows[0], StartsWith("task,name,worker,"));
  EXPECT_EQ(rows[1], R"(0,"parent","cpu0",0,3,done,,0.000000000,0.000000000,0.000000010,)"
                     R"(0.000001500,0.000001190,"A",0,1,0,,)");
  EXPECT_THAT(rows[5], ::testing::MatchesRegex("4,.*,cancelled,.*,3,"));
  EXPECT_THAT(rows[6], StartsWith(R"(5,"child","cpu0",0,0,done,0,)"));
}

TEST_F(Export, CarriesNotesCountersAndTheKindOfRun) {
  Sketch simulated("", 0, Trace::RunKind::simulated);
  simulated.next("task", 0, 0, 10);
  auto& lane = simulated.writer.lane(1);
  for (const char* text : {"=\"stolen\"", "twice"}) lane.add(TracedNote{0, 0, text});
  lane.add(TracedCounter{"steals", 2.5});
  lane.add(TracedCounter{"broken", HUGE_VAL});
  simulated.finish();
  trace = simulated.path;

  const Outcome json{.out = exported("perfetto"), .err = ""};
  EXPECT_EQ(json.text("/otherData/run"), "simulated");
  EXPECT_THAT(json.out, HasSubstr(R"("counters":{"steals":2.5,"broken":null})"));
  EXPECT_THAT(json.out, HasSubstr(R"("notes":"=\"stolen\"\ntwice")"));
  EXPECT_THAT(exported("csv"), ::testing::EndsWith(",\"'=\"\"stolen\"\"\ntwice\"\n"));
  EXPECT_THAT(exported("dot"), HasSubstr(R"(notes="=\"stolen\"\ntwice")"));
  EXPECT_THAT(exported("paje"), StartsWith("# The run was simulated."));

  const Outcome report = run_tessera({"report", trace, "--json"});
  EXPECT_EQ(report.text("/run"), "simulated");
  EXPECT_EQ(report.text("/common_notes/1/text"), "twice");
  EXPECT_THAT(report.out, HasSubstr("\"steals\": 2.5"));
}

TEST_F(Export, CsvAndJsonKeepNamesText) {
  chain();
  const std::string csv = exported("csv");
  for (const std::string field : {R"(say ""hi"", twice)", "two\nlines", "'=1+1", R"(bad\xff\xc3)",
                                  "続く задача", R"(nul\x00\x1b[2J)"}) {
    EXPECT_THAT(csv, HasSubstr(",\"" + field + "\","));
  }
  const Outcome json{.out = exported("perfetto"), .err = ""};
  const Words events = lines_with(json.out, R"("ph":"X")");
  ASSERT_THAT(events, SizeIs(odd_names.size()));
  EXPECT_EQ(json.text("/otherData/scheduler"), "heft");  // So the whole file is JSON.
  Words names = odd_names;
  names[5] = R"(bad\xff\xc3)";
  names[10] = R"(nul\x00\x1b[2J)";
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Outcome event{.out = events[i].substr(0, events[i].size() - 1), .err = ""};
    EXPECT_EQ(event.text("/name"), names[i]);
  }
}

TEST_F(Export, PerfettosArrowsEndInsideSlicesThatDoNotOverlap) {
  awkward_run();
  const std::string json = exported("perfetto");
  const auto field = [](const std::string& event, const std::string& key) {
    return std::llround(1000 *
                        std::stod(event.substr(event.find('"' + key + "\":") + key.size() + 3)));
  };
  const Words slices = lines_with(json, R"("ph":"X")");
  // The tasks of the slices that hold a moment of an event's lane.
  const auto tasks_at = [&](const std::string& event, std::int64_t later) {
    std::vector<std::int64_t> tasks;
    for (const std::string& slice : slices) {
      const std::int64_t offset = field(event, "ts") + later - field(slice, "ts");
      if (field(slice, "tid") == field(event, "tid") && offset > 0 &&
          offset < field(slice, "dur")) {
        tasks.push_back(field(slice, "task") / 1000);
      }
    }
    return tasks;
  };
  EXPECT_THAT(slices, SizeIs(7));
  EXPECT_THAT(lines_with(json, R"("cat":"task")"), SizeIs(6));
  EXPECT_THAT(lines_with(json, R"("cat":"transfer")"), SizeIs(4));
  for (const std::string& slice : slices) EXPECT_THAT(tasks_at(slice, 1), SizeIs(1)) << slice;

  const Words starts = lines_with(json, R"("ph":"s")");
  const Words ends = lines_with(json, R"("ph":"f","bp":"e")");
  ASSERT_THAT(starts, SizeIs(4));
  ASSERT_THAT(ends, SizeIs(4));
  for (int i = 0; i < 4; ++i) {
    EXPECT_THAT(tasks_at(starts[i], 0), ElementsAre(i));
    EXPECT_THAT(tasks_at(ends[i], 0), ElementsAre(i + 1));
    EXPECT_EQ(field(starts[i], "id"), field(ends[i], "id"));
    EXPECT_LT(field(starts[i], "ts"), field(ends[i], "ts"));
  }
}

TEST_F(Export, PerfettosSlicesStayApartWhenItTruncatesTheirTimes) {
  for (int i = 0; i < 2000; ++i) sketch.next("task", 0, i * 7L, i * 7L + 7);
  const auto read = [](const std::string& event, const std::string& key) {
    return static_cast<std::int64_t>(std::stod(event.substr(event.find(key) + key.size())) * 1000);
  };
  std::int64_t free = 0;
  for (const std::string& slice : lines_with(exported("perfetto"), R"("ph":"X")")) {
    ASSERT_GE(read(slice, "\"ts\":"), free) << slice;
    free = read(slice, "\"ts\":") + read(slice, "\"dur\":");
  }
  EXPECT_NEAR(free, 14'000, 2);
}

TEST_F(Export, ManyTasksAfterManyStayLinear) {
  // 100 x 100 dependencies through one join, and 6 x 6 through another.
  for (const int group : {100, 6}) {
    for (int i = 0; i < 2 * group; ++i) {
      sketch.next("task", 0, i, i + 1, {use(i < group ? Mode::read : Mode::commute, group)});
    }
  }
  for (const char* format : {"perfetto", "paje", "csv"}) {
    EXPECT_EQ(run(format).number("/dependencies"), 199 + 36) << format;
  }
  EXPECT_THAT(read_file(output), HasSubstr(",99,\n"));  // The reader that ended last.
  EXPECT_EQ(run("dot").number("/dependencies"), 200 + 36);
  EXPECT_THAT(lines_with(read_file(output), "shape=point"), SizeIs(1));
}

TEST_F(Export, SaysThatATraceWasCutShort) {
  chain();
  run("csv");
  std::filesystem::resize_file(trace, std::filesystem::file_size(trace) - 50);
  const Outcome outcome = run_tessera({"export", trace, "--format", "dot", "-o", "-"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("digraph"));
  EXPECT_THAT(outcome.err, HasSubstr("cut short"));
  EXPECT_EQ(run("paje").text("/complete"), "false");
}

TEST_F(Export, IsWholeOrNotAtAll) {
  chain();
  const std::string old = exported("dot");
  const std::string whole = read_file(trace);
  const auto expect_refusal = [&](const Words& words, int status, const char* cause) {
    const Outcome outcome = Process(words).wait();
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(read_file(output), old);
    EXPECT_EQ(read_file(trace), whole);
  };
  const std::string tessera = tessera_command();
  expect_refusal(
      {"prlimit", "--fsize=4096", tessera, "export", trace, "--format", "csv", "-o", output}, 1,
      "too large");
  expect_refusal({tessera, "export", output, "--format", "csv", "-o", trace}, 1,
                 "not a Tessera trace");
  expect_refusal({tessera, "export", trace, "--format", "csv", "-o", trace}, 2,
                 "replace the trace");
  expect_refusal({tessera, "report", trace, "--html", trace}, 2, "replace the trace");
  expect_refusal({tessera, "view", trace, "--png", trace}, 2, "replace the trace");
  expect_refusal({tessera, "export", trace, "--format", "otf2", "-o", output}, 2, "perfetto, paje");
  expect_refusal({tessera, "export", trace, "-o", output}, 2, "--format");
  EXPECT_THAT(sketch.folder.names(), ElementsAre("output", "run.trace"));
  EXPECT_EQ(run_tessera({"export", trace, "-o", output + ".JSON", "--json"}).text("/format"),
            "perfetto");
}

}  // namespace
}  // namespace tessera::testing
