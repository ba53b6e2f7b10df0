// The page, and names that try to be something other than text.
#include <gmock/gmock.h>

#include <report/html.hpp>
#include <set>

#include "explain.hpp"
#include "planned.hpp"

namespace tessera::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string page_of(const Trace& trace, std::string_view title = "run.trace") {
  return report::html_report(trace, analysis::analyse(trace), title);
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t found = 0;
  for (std::size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++found;
  return found;
}

/// Every element is one that loads and runs nothing, and is closed in order.
void expect_well_formed(const std::string& page) {
  const std::set<std::string> known{"html",    "head",  "meta", "title", "style", "body", "main",
                                    "section", "div",   "span", "h1",    "h2",    "h3",   "p",
                                    "strong",  "small", "i",    "bdi",   "table", "tr",   "th",
                                    "td",      "svg",   "rect", "path",  "text"};
  std::vector<std::string> open;
  for (std::size_t at = page.find("<html"); at != page.npos; at = page.find('<', at + 1)) {
    const bool closes = page[at + 1] == '/';
    const std::size_t from = at + (closes ? 2 : 1);
    const std::string name = page.substr(from, page.find_first_of(" />", from) - from);
    const std::string tag = page.substr(at, page.find('>', at) - at);
    ASSERT_TRUE(known.contains(name)) << tag;
    ASSERT_EQ(occurrences(tag, "\""), 2 * occurrences(tag, "=\"")) << tag;
    if (closes) {
      ASSERT_FALSE(open.empty());
      ASSERT_EQ(open.back(), name);
      open.pop_back();
    } else if (!tag.ends_with('/')) {
      open.push_back(name);
    }
  }
  EXPECT_TRUE(open.empty());
  for (const char* bad : {"href", "src=", "url(", "nan", "inf", "=\"-"}) {
    EXPECT_EQ(occurrences(page, bad), 0U) << bad;
  }
}

TEST(Page, DrawsEachTaskOfASmallRun) {
  Sketch sketch;
  for (int i = 0; i < 6; ++i)
    sketch.next("link", i % 2, i * 100 * us, (i + 1) * 100 * us, {use(Mode::write, 1)});
  sketch.add({.name = "side", .sequence = 6, .worker = Sketch::gpu, .stream = 1, .ended = 50 * us});
  sketch.writer.lane(2).add(TracedTransfer{1, 0, 0, 1, 2048, 0, 20 * us});
  const std::string page = page_of(sketch.finish());
  expect_well_formed(page);
  EXPECT_EQ(occurrences(page, "<title>link #"), 12U);  // On its worker, and on the critical path.
  EXPECT_EQ(occurrences(page, "<svg"), 7U);
  for (const char* part :
       {"A chain of 6 dependent tasks", "Dependencies 50.0%", "side #6, 50 us", ">cuda0/1<",
        "host → cuda0", "2 KiB, 20 us", "prefers-color-scheme: dark"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
}

TEST(Page, HasCountersAndTheCommonestNotesAsTheTextDoes) {
  Sketch sketch("", 0, Trace::RunKind::simulated);
  auto& lane = sketch.writer.lane(0);
  for (unsigned i = 0; i < 30; ++i) {
    sketch.next("work", 0, i * us, (i + 1) * us);
    lane.add(TracedNote{0, i, i >= 25 ? "<stolen>\x1b" : std::to_string(i)});
  }
  for (const TracedCounter counter :
       {TracedCounter{"steals", 12345}, {"policy_seconds", 0.0025}, {"prediction_error", 0.125}}) {
    lane.add(counter);
  }
  const Trace trace = sketch.finish();
  const analysis::Report report = analysis::analyse(trace);
  ASSERT_EQ(report.common_notes.size(), 3U);
  EXPECT_EQ(std::tuple(report.common_notes[0].count, report.common_notes[0].first_task),
            std::tuple(5U, 25U));
  expect_well_formed(page_of(trace));
  for (const std::string& text : {page_of(trace), to_text(report)}) {
    for (const char* part : {"was simulated", "12,345", "2.5 ms", "12.5%", "30 notes", "\\x1b"}) {
      EXPECT_THAT(text, HasSubstr(part));
    }
  }
}

TEST(Page, GivesNoTimeForADryRunNorDoesTheText) {
  Sketch sketch("", 0, Trace::RunKind::dry);
  for (int i = 0; i < 7; ++i) sketch.next("link", 0, i * us, (i + 1) * us, {use(Mode::write, 1)});
  const Trace trace = sketch.finish();
  const analysis::Report report = analysis::analyse(trace);
  EXPECT_EQ(report.advice.remedy, analysis::Remedy::simulate);
  EXPECT_EQ(report.kernels.at(0).tasks, 7U);
  expect_well_formed(page_of(trace));
  for (const std::string& text : {page_of(trace), to_text(report)}) {
    EXPECT_THAT(text, ::testing::AllOf(HasSubstr("dry run"), HasSubstr("link"),
                                       Not(HasSubstr(" us")), Not(HasSubstr("Makespan"))));
  }
}

TEST(Page, StaysSmallForManyTasksAndNames) {
  Sketch sketch;
  for (int i = 0; i < 20'000; ++i)
    sketch.next(std::to_string(i % 3000), i % 2, i * us, i * us + i * 7919 % 2000);
  const std::string page = page_of(sketch.finish());
  expect_well_formed(page);
  EXPECT_LT(page.size(), 200'000U);
  EXPECT_THAT(page, HasSubstr("and 2,950 more"));
  EXPECT_THAT(page, HasSubstr("class=\"crisp other\""));
}

TEST(Page, ManyWorkersShareRows) {
  const TemporaryFolder folder;
  std::vector<WorkerInfo> infos(1000);
  Machine machine{.memories = {{"host", 1 << 30}}};
  for (int i = 0; i < 1000; ++i) {
    infos[i] = {.index = i, .name = "cpu" + std::to_string(i)};
    machine.workers.emplace_back(infos[i]);
  }
  detail::TraceWriter writer(folder.path("t"), machine, "ws", 0, 1);
  for (unsigned i = 0; i < 3000; ++i) {
    writer.lane(0).add({.name = "k",
                        .sequence = i,
                        .worker = static_cast<int>(i % 1000),
                        .started = i * us,
                        .ended = (i + 500) * us});
  }
  writer.finish(0);
  const std::string page = page_of(Trace(folder.path("t")));
  expect_well_formed(page);
  EXPECT_THAT(page, HasSubstr(">cpu990–cpu999<"));
  EXPECT_EQ(occurrences(page, "class=\"lane\""), 92U);
}

TEST(Page, IsWellFormedWhateverTheTimes) {
  expect_well_formed(page_of(Sketch().finish()));
  for (unsigned seed = 0; seed < 12; ++seed) {
    expect_well_formed(page_of(random_trace(seed, 1 + seed * seed, std::int64_t{1} << (seed * 4))));
  }
}

TEST(Page, NamesStayTextEverywhere) {
  struct Name {
    std::string raw;
    std::string as_text;
    std::string in_page;
  };
  for (const Name& name : std::vector<Name>{
           {"say \"a\", 'b'", "say \"a\", 'b'", "say &quot;a&quot;, 'b'"},
           {"%s %n {} {0} ## =1", "%s %n {} {0} ## =1", "%s %n {} {0} ## =1"},
           {"<b>&amp;</title><script>", "<b>&amp;</title><script>",
            "&lt;b&gt;&amp;amp;&lt;/title&gt;&lt;script&gt;"},
           {std::string("\x1b[2J\0\r\x7f", 7), R"(\x1b[2J\x00\r\x7f)", R"(\x1b[2J\x00\r\x7f)"},
           {"\xff\xc0<\xe2\x80", R"(\xff\xc0<\xe2\x80)", R"(\xff\xc0&lt;\xe2\x80)"},
           {"größe 行列 مصفوفة 🧩", "größe 行列 مصفوفة 🧩", "größe 行列 مصفوفة 🧩"}}) {
    Sketch sketch;
    for (int i = 0; i < 3; ++i)
      sketch.next(name.raw, 0, i * 100 * us, (i + 1) * 100 * us, {use(Mode::write, 1)});
    const Trace trace = sketch.finish();
    const analysis::Report report = analysis::analyse(trace);
    EXPECT_THAT(report.advice.text, HasSubstr(name.as_text));
    EXPECT_THAT(why_started(analysis::TaskIndex(trace), 1).text, HasSubstr(name.as_text));
    const std::string page = page_of(trace, name.raw);
    expect_well_formed(page);
    // The two titles, the advice, the legend, six tasks, two tables, and a histogram's two titles.
    EXPECT_EQ(occurrences(page, name.in_page), 14U) << name.in_page;
    const std::string text = to_text(report);
    EXPECT_GE(occurrences(text, name.as_text), 2U);
    for (const char byte : std::string_view("\0\x1b\r\x7f\xff\xc0", 6)) {
      EXPECT_THAT(text + page, Not(HasSubstr(std::string(1, byte))));
    }
  }
}

}  // namespace
}  // namespace tessera::testing
