// What holds for the command whatever the app. Each app's answers are tested with the app.
#include "support/command.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <set>
#include <sstream>
#include <thread>

namespace tessera::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using Words = std::vector<std::string>;

constexpr std::string_view glider = "x = 3, y = 3\nbo$2bo$3o!\n";

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void expect_refusal(const Words& arguments, int status, const std::string& cause) {
  SCOPED_TRACE(::testing::PrintToString(arguments));
  const Outcome outcome = run_tessera(arguments);
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.out, IsEmpty());
  EXPECT_THAT(outcome.err, HasSubstr(cause));
}

class Command : public ::testing::Test {
 protected:
  TemporaryFolder folder;
  std::string input = folder.write("a, b.rle", glider);
  Words life{"run", "life", "-i", input, "--steps", "8"};
};

TEST_F(Command, GivesItsVersionAndHelp) {
  EXPECT_THAT(run_tessera({"--version"}).out, ::testing::ContainsRegex("^tessera [0-9]+[.]"));
  EXPECT_THAT(run_tessera({"--help"}).out, HasSubstr("report"));
  EXPECT_THAT(run_tessera({"run", "--help"}).out, HasSubstr("cholesky"));
  EXPECT_EQ(run_tessera({"help"}).out, run_tessera({"--help"}).out);
  EXPECT_THAT(run_tessera({"help", "run", "life"}).out, HasSubstr("--boundary"));
  const Outcome help = run_tessera({"run", "life", "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("--boundary dead|torus"));
}

/// Checks the help of a command, and of all the commands and apps that it lists.
void expect_the_common_style(const Words& command) {
  SCOPED_TRACE(::testing::PrintToString(command));
  const Outcome help = run_tessera(command + Words{"--help"});
  EXPECT_EQ(help.status, 0);
  for (const char* odd : {" TEXT", "Default", "Needs:", "REQUIRED", "SUBCOMMAND", ".*"})
    EXPECT_THAT(help.out, Not(HasSubstr(odd)));
  EXPECT_THAT(help.out, Not(::testing::ContainsRegex(R"(\(default [0-9])")));
  EXPECT_EQ(help.out.find("run APP --help") != std::string::npos, command == Words{"run"});

  std::istringstream lines(help.out);
  std::string heading;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("  ")) {
      heading = line;
    } else if (heading == "Commands:" || heading == "Kinds:" ||
               (heading == "Apps:" && command == Words{"run"})) {
      expect_the_common_style(command + Words{line.substr(2, line.find(' ', 2) - 2)});
    }
  }
}

TEST_F(Command, EveryHelpHasTheSameStyle) {
  expect_the_common_style({});
  const std::string heat = run_tessera({"run", "heat", "--help"}).out;
  EXPECT_THAT(heat, HasSubstr("--size N|WxH|WxHxD "));
  EXPECT_THAT(heat, ::testing::ContainsRegex("--input FILE +Where to read"));
  EXPECT_THAT(run_tessera({"run", "matmul", "--help"}).out, HasSubstr("--input FILE FILE "));
  EXPECT_THAT(run_tessera({"tune", "--help"}).out, HasSubstr("tessera tune APP [OPTIONS]"));
  const std::string tune = run_tessera({"tune", "heat", "--help"}).out;
  EXPECT_THAT(tune, HasSubstr("--budget SECONDS "));
  EXPECT_THAT(tune, Not(HasSubstr("--output")));
}

TEST_F(Command, ListsSummariesInOneColumn) {
  std::istringstream lines(run_tessera({"list"}).out);
  std::set<std::size_t> columns;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("  ")) continue;
    const std::size_t after_name = line.find(' ', line.find_first_not_of(' '));
    columns.insert(line.find_first_not_of(' ', after_name));
  }
  EXPECT_EQ(columns.size(), 1U);
}

TEST_F(Command, TheSameMistakeGetsTheSameAnswer) {
  for (const Words& command :
       {Words{"run", "life", "-i"}, Words{"tune", "life", "-i"}, Words{"machine", "-o"},
        Words{"report"}, Words{"view"}, Words{"view", input, "-o"}, Words{"export", "-o", "a.csv"},
        Words{"simulate"}, Words{"graph"}, Words{"check"}, Words{"compare"},
        Words{"compare", "life", "--size"}, Words{"new", "lab"}, Words{"calibrate", "-o"}}) {
    expect_refusal(command + Words{""}, 2, "the value is empty; see --help");
    expect_refusal(command + Words{"x", "--odd"}, 2, "unexpected '--odd'; see --help");
  }
  expect_refusal(life + Words{"--steps"}, 2, "--steps needs a value; see --help");
  expect_refusal({"run", "life", "-i"}, 2, "--input needs a value; see --help");
  expect_refusal({"list", "--json=1"}, 2, "--json takes no value; see --help");
}

TEST_F(Command, ListsWithoutLoadingAVendorsLibrary) {
  const Outcome list =
      Process({"env", "LD_DEBUG=files", tessera_command(), "list", "--json"}).wait();
  EXPECT_THAT(list.text("/apps"), HasSubstr(R"("name":"life")"));
  EXPECT_THAT(list.text("/schedulers"), HasSubstr(R"("name":"heft")"));
  EXPECT_THAT(list.err, HasSubstr("libtessera"));
  for (const char* heavy : {"blas", "libcuda"}) EXPECT_THAT(list.err, Not(HasSubstr(heavy)));
}

TEST_F(Command, ShowsTheMachineThatTheOptionsChoose) {
  const Outcome machine = run_tessera({"machine", "--cpus", "3", "--devices", "none", "--json"});
  EXPECT_EQ(machine.text("/workers/2/name"), "cpu2");
  EXPECT_EQ(machine.text("/memories/0/name"), "host");
  EXPECT_THAT(machine.text("/energy"), HasSubstr(R"("counters":[)"));
  EXPECT_THAT(run_tessera({"machine"}).out, HasSubstr("cpu0"));
}

TEST_F(Command, RunsAndReportsAsJson) {
  const std::string trace = folder.path("trace");
  const Outcome run =
      run_tessera(life + Words{"--scheduler", "ws", "--trace", trace, "--check", "--json"});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, IsEmpty());
  EXPECT_EQ(run.text("/app"), "life");
  EXPECT_EQ(run.text("/scheduler"), "ws");
  EXPECT_EQ(run.text("/check"), "passed");
  EXPECT_EQ(run.text("/joules"), "null");  // It is too short for any counter.
  EXPECT_EQ(run.number("/result/population"), 5);
  EXPECT_GT(run.number("/seconds"), 0);

  const Outcome report = run_tessera({"report", trace, "--json"});
  EXPECT_EQ(report.number("/tasks"), run.number("/tasks"));
  EXPECT_GT(report.number("/critical_path"), 0);
  EXPECT_LE(report.number("/critical_path"), report.number("/lower_bound"));
  EXPECT_LE(report.number("/lower_bound"), report.number("/makespan"));
  double parts = report.number("/lost/running");
  for (const std::string part :
       {"dependencies", "imbalance", "transfers", "submission", "overhead"}) {
    parts += report.number("/lost/" + part);
  }
  EXPECT_NEAR(parts, report.number("/makespan"), 1e-9);
  EXPECT_THAT(report.text("/advice/text"), Not(IsEmpty()));

  EXPECT_THAT(run_tessera({"report", trace, "--html", folder.path("a.html")}).out,
              HasSubstr("cpu0"));
  EXPECT_THAT(read_file(folder.path("a.html")), HasSubstr("<svg"));
  EXPECT_EQ(run_tessera({"report", trace, "--output", "-"}).out, read_file(folder.path("a.html")));
}

TEST_F(Command, AnOptionBeatsTheEnvironment) {
  const Words start = Words{"env", "TESSERA_SCHEDULER=static",
                            "TESSERA_TRACE=" + folder.path("trace"), tessera_command()} +
                      life + Words{"--json"};
  EXPECT_EQ(Process(start).wait().text("/scheduler"), "static");
  EXPECT_EQ(Process(start + Words{"--scheduler", "heft"}).wait().text("/scheduler"), "heft");
  EXPECT_EQ(run_tessera({"report", folder.path("trace"), "--json"}).text("/scheduler"), "heft");
}

TEST_F(Command, WrongUsageSaysWhatThereIs) {
  expect_refusal({}, 2, "run, list");
  expect_refusal({"rnu"}, 2, "run, list");
  expect_refusal({"run"}, 2, "the apps are adi, ");
  expect_refusal({"run", "lfie", "--steps", "3"}, 2, "the apps are adi, ");
  expect_refusal(life + Words{"--variant", "fast"}, 2, "seq");
  expect_refusal(life + Words{"--scheduler", "hfet"}, 2, "heft");
  expect_refusal(life + Words{"--scheduler", "hfet", "--variant", "seq"}, 2, "heft");
  expect_refusal(life + Words{"--output", folder.path("a.gif")}, 2, ".rle, .png");
  expect_refusal(life + Words{"--output", ""}, 2, "empty");
  expect_refusal(life + Words{"--cpus", "-1"}, 2, "--cpus takes a whole number from 0 to 4096");
  expect_refusal(life + Words{"--cpus", "2000000000"}, 2, "2000000000");
  expect_refusal(life + Words{"--size", "3x"}, 2, "WxH");
  expect_refusal(life + Words{"--colour"}, 2, "--colour");
  expect_refusal(life + Words{"-i", input}, 2, "one file");
  expect_refusal({"report"}, 2, "TRACE");
  expect_refusal({"view", input, input, input}, 2, "two");
  expect_refusal({"view", input, "--theme", "blue"}, 2, "dark, light");
  expect_refusal({"view", "--png", folder.path("a.png")}, 2, "needs a trace");
  expect_refusal({"view", input, "--width", "10"}, 2, "from 640 to 8192");
  expect_refusal({"view", input, "--width", "4000", "--scale", "3"}, 2, "over 8192 pixels");
  expect_refusal({"view", input, "--from", "1", "--to", "0"}, 2, "--to takes a number above 0");
  expect_refusal({"view", input, "--from", "2", "--to", "1"}, 2, "later than --from");
}

TEST_F(Command, AnUnknownNameIsWrongUsageAndAMissingFileAFailure) {
  for (const Words& command : {Words{"graph"}, Words{"simulate", "--workers=2"}, Words{"compare"},
                               Words{"simulate", "lu", "--platform"}}) {
    expect_refusal(command + Words{"lpatop"}, 2, "there is no file or");
    expect_refusal(command + Words{folder.path("absent.json")}, 1, "cannot read");
  }
  for (const Words& command : {life + Words{"--scheduler"}, Words{"check"}, Words{"compare"},
                               Words{"simulate", "lu", "--workers=2", "--scheduler"}}) {
    expect_refusal(command + Words{folder.path("absent.cpp")}, 2, "cannot read the scheduler");
  }
  expect_refusal({"graph", "lu:tiles=100000"}, 2, "the limit is");
  for (const char* option : {"--variant=cusolver", "--panels=gpu"})
    expect_refusal({"run", "lu", "--size=9", "--devices=none", option}, 1, "GPU");
}

TEST_F(Command, NoOutputGetsTheNameOfAnotherFormat) {
  for (const Words& command :
       {Words{"view", input, "-o"}, Words{"report", input, "-o"}, Words{"graph", "lu", "-o"},
        Words{"machine", "-o"}, Words{"calibrate", "-o"}, Words{"check", "ws", "-o"},
        Words{"simulate", "lu", "--platform=laptop", "--save-platform"}}) {
    expect_refusal(command + Words{folder.path("a.dot")}, 2, "cannot write .dot files");
  }
  EXPECT_THAT(folder.names(), ElementsAre("a, b.rle"));
}

TEST_F(Command, NoFileOfAnotherCommandReplacesAnother) {
  expect_refusal({"calibrate", "--file", input, "-o", input}, 2, "would replace the input");
  expect_refusal({"simulate", "lu", "--platform=laptop", "--trace", folder.path("a"),
                  "--save-platform", folder.path("./a")},
                 2, "are both");
  EXPECT_EQ(read_file(input), glider);
}

TEST_F(Command, AFailedRunSaysWhy) {
  expect_refusal({"run", "life", "-i", folder.path("absent.rle"), "--json"}, 1, "absent.rle");
  expect_refusal(life + Words{"--devices", "cuda99"}, 1, "cuda99");
  expect_refusal(life + Words{"-o", folder.path("no/a.rle")}, 1, "no/a.rle");
  expect_refusal(life + Words{"--trace", folder.path("no/trace")}, 1, "no/trace");
  expect_refusal({"run", "cholesky", "--size", "100000000"}, 1, "PiB");
  expect_refusal({"report", input}, 1, input);
  expect_refusal({"run", "life", "-i", "\x1b[2J"}, 1, "\\x1b[2J");
}

TEST_F(Command, NoFileOfARunReplacesAnother) {
  fs::create_symlink(input, folder.path("link.rle"));
  fs::create_symlink("new.rle", folder.path("dangling"));
  expect_refusal(life + Words{"-o", input}, 2, "input");
  expect_refusal(life + Words{"-o", folder.path("link.rle")}, 2, "input");
  expect_refusal(life + Words{"--trace", folder.path("./a, b.rle")}, 2, "input");
  expect_refusal(life + Words{"-o", folder.path("new.rle"), "--trace", folder.path("dangling")}, 2,
                 "--trace");
  EXPECT_EQ(read_file(input), glider);
  EXPECT_THAT(folder.names(), ElementsAre("a, b.rle", "dangling", "link.rle"));
}

TEST_F(Command, AnOutputOnStandardOutputHasItToItself) {
  ASSERT_EQ(run_tessera(life + Words{"-o", folder.path("out.RLE")}).status, 0);
  const Outcome piped = run_tessera(life + Words{"-o", "/dev/stdout"});
  EXPECT_EQ(piped.out, read_file(folder.path("out.RLE")));
  EXPECT_THAT(piped.err, HasSubstr("population"));
  expect_refusal(life + Words{"-o", "/dev/stdout", "--json"}, 2, "--json");
}

TEST_F(Command, AnOutputThatDoesNotFitLeavesTheOldOne) {
  const std::string output = folder.write("out.mtx", "old");
  const Outcome outcome = Process({"prlimit", "--fsize=4096", tessera_command(), "run", "cholesky",
                                   "--size", "200", "-o", output})
                              .wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("File too large"));
  EXPECT_EQ(read_file(output), "old");
  EXPECT_THAT(folder.names(), ElementsAre("a, b.rle", "out.mtx"));
}

TEST_F(Command, AKilledRunLeavesATraceThatSaysSo) {
  const std::string trace = folder.path("trace");
  Process run(Words{tessera_command()} + life + Words{"--steps", "2000000000", "--trace", trace});
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!fs::exists(trace) || fs::file_size(trace) < 200'000) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  kill(run.id(), SIGKILL);
  EXPECT_EQ(run.wait().status, 128 + SIGKILL);
  const Outcome report = run_tessera({"report", trace, "--json"});
  EXPECT_EQ(report.status, 0);
  EXPECT_EQ(report.text("/complete"), "false");
  EXPECT_GT(report.number("/tasks"), 0);
  EXPECT_THAT(run_tessera({"report", trace}).out, HasSubstr("cut short"));
}

TEST_F(Command, AFullDiskCostsOnlyTheTrace) {
  ASSERT_EQ(run_tessera(life + Words{"-o", folder.path("wanted.rle")}).status, 0);
  for (const std::string variant : {"tiled", "seq"}) {
    const std::string output = folder.path(variant + ".rle");
    const Outcome outcome = run_tessera(
        life + Words{"--variant", variant, "--trace", "/dev/full", "-o", output, "--json"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("'/dev/full': No space left"));
    EXPECT_THAT(outcome.text("/trace_error"), HasSubstr("No space left"));
    EXPECT_EQ(outcome.number("/result/population"), 5);
    EXPECT_EQ(read_file(output), read_file(folder.path("wanted.rle")));
  }
}

TEST_F(Command, AnOptionThatWouldBeIgnoredIsRefused) {
  expect_refusal(life + Words{"--density", "0.5"}, 2, "--input or --density");
  expect_refusal(life + Words{"--seed", "5"}, 2, "--input or --seed");
  expect_refusal({"run", "cholesky", "-i", input, "--seed", "4"}, 2, "--input or --seed");
}

TEST_F(Command, ADashIsAStandardStreamAndABareExtensionCounts) {
  const Outcome piped = Process({"sh", "-c", R"(exec "$0" run life -i - -o - --steps 8 <"$1")",
                                 tessera_command(), input})
                            .wait();
  EXPECT_THAT(piped.out, HasSubstr("x = 3, y = 3"));
  EXPECT_THAT(run_tessera(life + Words{"--trace", "-"}).out, StartsWith("\x89TESSERA"));
  expect_refusal(life + Words{"--frames", "-"}, 2, "folder");
  ASSERT_EQ(run_tessera(life + Words{"-o", folder.path(".png")}).status, 0);
  EXPECT_THAT(read_file(folder.path(".png")), StartsWith("\x89PNG"));
}

}  // namespace
}  // namespace tessera::testing
