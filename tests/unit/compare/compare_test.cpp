#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <io/json.hpp>
#include <set>
#include <sstream>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Words = std::vector<std::string>;

class Compare : public ::testing::Test {
 protected:
  /// In the test's folder.
  Outcome compare(Words words) {
    words.insert(words.begin(), {"env", "-C", folder.path(), tessera_command(), "compare"});
    return Process(words).wait();
  }

  /// A program whose times the test dictates. It prints `seconds`, which `body` sets.
  void write_program(const std::string& body) {
    const std::string path =
        folder.write("program", "#!/bin/sh\necho \"$TESSERA_SCHEDULER\" >>log\n" + body +
                                    "\necho starting\necho \"{\\\"seconds\\\": $seconds}\"\n");
    fs::permissions(path, fs::perms::owner_all);
  }
  Outcome compare_program(Words words) {
    words.insert(words.end(), {"--traced", "0", "--no-baseline", "--devices", "none", "--json",
                               "--", "./program", "{seed}"});
    return compare(words);
  }
  Words lines_of(const std::string& name) {
    std::istringstream text(read_file(folder.path(name)));
    Words lines;
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  }
  static Words column(const Outcome& outcome, const std::string& key) {
    const io::TextFile file("output " + outcome.err, outcome.out);
    const io::Json all = io::Json::parse(file);
    Words values;
    for (const io::Json& row : all.at("rows").elements()) {
      values.push_back(row.at(key).is_text() ? row.at(key).text() : row.at(key).dump(false));
    }
    return values;
  }

  TemporaryFolder folder;
  const std::string heft_graph = source_path("apps/lab/graphs/samples/heft.json");
  const std::string diamond = source_path("apps/lab/graphs/samples/diamond.stg");
};

TEST_F(Compare, GivesThePapersMakespansAndWhatFollowsFromThem) {
  const Outcome outcome =
      compare({heft_graph, "--scheduler", "heft", "--scheduler", "cpop", "--json"});
  EXPECT_EQ(outcome.number("/rows/0/time/high"), 80);
  EXPECT_EQ(outcome.number("/rows/1/time/low"), 86);
  EXPECT_THAT(column(outcome, "verdict"), ElementsAre("best", "slower"));
  EXPECT_DOUBLE_EQ(outcome.number("/rows/1/excess/mean"), 6.0 / 80);
  EXPECT_DOUBLE_EQ(outcome.number("/rows/0/speedup/mean"), 127.0 / 80);
  EXPECT_DOUBLE_EQ(outcome.number("/rows/0/efficiency/mean"), 127.0 / 80 / 3);
  EXPECT_DOUBLE_EQ(outcome.number("/rows/0/over_bound/mean"),
                   80 / outcome.number("/rows/0/lower_bound/mean") - 1);
  EXPECT_EQ(outcome.number("/runs"), 2);
  EXPECT_THAT(lines_of("study-1/summary.csv").at(2),
              HasSubstr(",cpop,1,simulated,3,0,graph,1,slower,0.075,0.075,0.075,86,86,86,"));
  EXPECT_THAT(read_file(folder.path("study-1/summary.svg")),
              AllOf(HasSubstr(">80, best<"), HasSubstr(">86, +7.5%<")));
}

TEST_F(Compare, SweepsWorkersAndPlotsAlongThem) {
  const Outcome outcome = compare(
      {diamond, "--workers", "1..3", "--scheduler", "ws,search:budget=0.01,seed=2", "--json"});
  EXPECT_THAT(column(outcome, "workers"), ElementsAre("1", "1", "2", "2", "3", "3"));
  EXPECT_EQ(outcome.text("/rows/1/scheduler"), "search:budget=0.01,seed=2");
  EXPECT_THAT(column(outcome, "verdict"), ::testing::Each("tie"));
  EXPECT_DOUBLE_EQ(outcome.number("/rows/2/speedup/mean"), 11.0 / 8);
  EXPECT_EQ(outcome.number("/overall/0/best_or_tied"), 3);
  EXPECT_THAT(read_file(folder.path("study-1/plots/diamond_stg-speedup-by-workers.svg")),
              AllOf(HasSubstr(">Workers<"), HasSubstr(">ws<"), HasSubstr(">ideal<")));
}

TEST_F(Compare, PlotsTheFrontOfTimeAgainstEnergyWhereThereAreWatts) {
  const Outcome outcome =
      compare({"stencil:tiles=4,steps=4", "--platform", "big-little", "--workers", "2",
               "--scheduler", "energy:weight=0,budget=0,energy:budget=0,random:seed=1", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::string plot =
      read_file(folder.path("study-1/plots/stencil_tiles_4_steps_4-front.svg"));
  EXPECT_THAT(plot, AllOf(HasSubstr("big-little, modelled<"), HasSubstr(">random:seed=1<"),
                          HasSubstr(">front<")));
  // It comes down to the quickest and steps to the most frugal. `random` loses to one of them.
  EXPECT_THAT(plot, ::testing::ContainsRegex("\"M[0-9. ]+V[0-9.]+H[0-9.]+V[0-9.]+H[0-9.]+\""));
  EXPECT_FALSE(fs::exists(folder.path("study-1/plots/stencil_tiles_4_steps_4-front-2.svg")));
}

TEST_F(Compare, LeavesACapOnPowerToEachPlatform) {
  const Outcome outcome = compare({"stencil:tiles=4,steps=2", "--platform", "big-little,jetson",
                                   "--scheduler", "energy:cap=1,budget=0"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("860 mW"));
  EXPECT_THAT(outcome.err, HasSubstr("The least that can is 3 W"));
}

TEST_F(Compare, EachRepeatDrawsTheSameRandomGraphForEveryPolicy) {
  const Outcome outcome = compare({"random:tasks=30,workers=3", "--scheduler", "heft", "--repeats",
                                   "2", "--seed", "5", "--json"});
  const auto makespan = [](const std::string& seed) {
    return run_tessera({"simulate", "random:tasks=30,workers=3,seed=" + seed, "--scheduler", "heft",
                        "--json"})
        .number("/makespan");
  };
  EXPECT_DOUBLE_EQ(outcome.number("/rows/0/time/mean"), (makespan("5") + makespan("6")) / 2);
}

TEST_F(Compare, CallsADifferenceInsideTheNoiseATie) {
  // The machine drifts by far more than any policy differs. Beside that, prio is 1 slower in every
  // repeat, and eager is slower by 0.5 on average but now slower, now quicker.
  write_program(
      "case $TESSERA_SCHEDULER in ws) add=0;; prio) add=1;; eager) add=$(($1 % 2 * 5 - 2));; esac\n"
      "seconds=$((10 * $1 + add))");
  const Outcome outcome =
      compare_program({"--scheduler", "ws,eager,prio", "--repeats", "4", "--costs", "cold"});
  EXPECT_THAT(column(outcome, "verdict"), ElementsAre("tie", "tie", "slower"));
  // Student's t with 3 degrees of freedom is 3.1824 at 95%. Three pairs share the 5%: 4.8567.
  EXPECT_NEAR(outcome.number("/rows/0/time/high"), 25 + 3.1824 * std::sqrt(500.0 / 3) / 2, 1e-3);
  EXPECT_NEAR(outcome.number("/rows/1/excess/high"), (0.5 + 4.8567 * std::sqrt(25.0 / 3) / 2) / 25,
              1e-4);

  const Words log = lines_of("log");
  ASSERT_EQ(log.size(), 12U);
  std::set<Words> orders;
  for (auto round = log.begin(); round != log.end(); round += 3) {
    EXPECT_THAT(Words(round, round + 3), ::testing::UnorderedElementsAre("ws", "eager", "prio"));
    orders.emplace(round, round + 3);
  }
  EXPECT_GT(orders.size(), 1U);
  EXPECT_THAT(column(compare_program({"--scheduler", "ws,prio", "--repeats", "1"}), "verdict"),
              ::testing::Each("unsure"));
}

TEST_F(Compare, EveryRunStartsFromTheSameCostModelsOrFromNone) {
  write_program(
      "for file in \"$XDG_CACHE_HOME\"/tessera/*.costs; do cksum <\"$file\" >>models || echo none "
      ">>models; done\n"
      "\"" +
      tessera_command() + "\" run cholesky --size 256 --tile 64 >/dev/null\nseconds=1");
  const Words settings{"--scheduler", "heft,dmda", "--repeats", "2", "--cpus", "2"};
  ASSERT_EQ(compare_program(settings).status, 0);
  Words models = lines_of("models");
  ASSERT_EQ(models.size(), 5U);  // The first run measures the kernels.
  EXPECT_THAT(Words(models.begin() + 1, models.end()),
              ::testing::Each(AllOf(models[1], Not("none"))));
  EXPECT_THAT(read_file(folder.path("study-1/frozen.costs")), HasSubstr("gemm"));

  fs::remove(folder.path("models"));
  ASSERT_EQ(compare({"--rerun", "study-1"}).status, 0);
  EXPECT_EQ(lines_of("models"), Words(4, models[1]));

  fs::remove(folder.path("models"));
  Words cold = settings;
  cold.insert(cold.end(), {"--costs", "cold"});
  ASSERT_EQ(compare_program(cold).status, 0);
  EXPECT_EQ(lines_of("models"), Words(4, "none"));
}

TEST_F(Compare, GoesOnAfterAnInterruptionWithNoRunLostOrRepeated) {
  write_program("if [ $(wc -l <log) = 4 ]; then kill -KILL $PPID; fi\nseconds=$1");
  const Words settings{"--scheduler", "ws,eager", "--repeats", "3", "--costs", "cold"};
  ASSERT_EQ(compare_program(settings).status, 128 + 9);
  std::ofstream(folder.path("study-1/runs.jsonl"), std::ios::app) << R"({"cell": 0, "tra)";

  const std::string program = read_file(folder.path("program"));
  folder.write("program", program + "# changed\n");
  EXPECT_THAT(compare({"--resume", "study-1"}).err, HasSubstr("began with another ./program"));
  folder.write("program", program);

  const Outcome outcome = compare_program(settings);
  EXPECT_EQ(outcome.text("/study"), "study-1");
  EXPECT_EQ(outcome.number("/earlier_runs"), 3);
  EXPECT_EQ(outcome.number("/rows/1/time/mean"), 2);
  EXPECT_EQ(lines_of("log").size(), 7U);
  EXPECT_EQ(lines_of("study-1/runs.csv").size(), 7U);
  EXPECT_EQ(compare({"--resume", "study-1", "--json"}).number("/earlier_runs"), 6);
  EXPECT_EQ(compare_program(settings).text("/study"), "study-2");
}

TEST_F(Compare, KeepsASettingApartFromAColumnOfItsName) {
  const Outcome outcome = compare({"random:workers=2", "--set", "tasks=5,10", "--set", "ccr=1",
                                   "--scheduler", "heft", "--repeats", "1"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  for (const char* name : {"study-1/runs.csv", "study-1/summary.csv"})
    EXPECT_THAT(lines_of(name).at(0), ::testing::StartsWith("subject,set_tasks,ccr,variant,"));
}

TEST_F(Compare, DoesNotMixTheRunsOfTwoProgramsBehindALauncher) {
  const Words study{"--scheduler", "ws",        "--traced", "0",  "--no-baseline", "--costs",
                    "cold",        "--devices", "none",     "--", "env",           "./program"};
  write_program("exit 1");
  ASSERT_EQ(compare(study).status, 1);
  EXPECT_THAT(compare({"--resume", "study-1"}).err, HasSubstr("exit status 1"));
  write_program("seconds=1");
  EXPECT_THAT(compare({"--resume", "study-1"}).err, HasSubstr("a program among its arguments"));
}

TEST_F(Compare, ASimulatedProgramLastsUntilItsLastWait) {
  folder.write("held.json", R"({"recorded": true, "data": [{"bytes": 8}],
    "tasks": [{"name": "a", "cost": 2, "uses": [{"data": 0, "mode": "write"}]}],
    "holds": [{"before": 1, "at": 0, "uses": [{"data": 0, "mode": "read"}]},
              {"before": 1, "at": 3, "uses": [{"data": 0, "mode": "read"}]}]})");
  const Outcome outcome = compare({"held.json", "--workers", "1", "--scheduler", "ws", "--json"});
  EXPECT_EQ(outcome.number("/rows/0/time/mean"), 5);
  EXPECT_EQ(outcome.number("/rows/0/over_bound/mean"), 0);
}

TEST_F(Compare, ARerunNeedsNothingButTheStudy) {
  const std::string name = "=a<b>&\"c\".stg";
  folder.write(name, read_file(diamond));
  const Outcome first = compare({name, "cholesky:tiles=3", "--platform", "laptop", "--scheduler",
                                 "ws,random", "--repeats", "2", "-o", "a", "--json"});
  fs::remove(folder.path(name));
  fs::rename(folder.path("a"), folder.path("moved"));
  EXPECT_EQ(column(compare({"--rerun", "moved", "-o", "b", "--json"}), "time"),
            column(first, "time"));
  EXPECT_THAT(lines_of("b/summary.csv").at(1), ::testing::StartsWith(R"("'=a<b>&""c"".stg",)"));
  EXPECT_THAT(read_file(folder.path("b/summary.svg")), HasSubstr("=a&lt;b&gt;&amp;&quot;c"));
  EXPECT_THAT(compare({diamond, "-o", "b"}).err, HasSubstr("b holds a study with other settings"));
  EXPECT_THAT(compare({diamond, "-o", "."}).err, HasSubstr("in use for something else"));
}

TEST_F(Compare, ACrashOrAHangCostsOnlyItsOwnRow) {
  write_program(
      "case $TESSERA_SCHEDULER in eager) echo broken >&2; kill -KILL $$;; prio) sleep 100;; "
      "esac\nseconds=1");
  const Outcome outcome = compare_program(
      {"--scheduler", "ws,eager,prio", "--repeats", "2", "--timeout", "2", "--costs", "cold"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(column(outcome, "verdict"), ElementsAre("alone", "failed", "failed"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("eager failed on ./program"),
                                 HasSubstr("(signal 9): broken"), HasSubstr("no end after")));
  EXPECT_EQ(lines_of("log").size(), 4U);
}

TEST_F(Compare, RunsAnAppForRealAndSimulatedSideBySide) {
  const Outcome outcome =
      compare({"cholesky", "--size", "256", "--tile", "64", "--variant", "tiled,seq", "--cpus", "2",
               "--scheduler", "ws,heft", "--platform", "recorded", "--repeats", "2", "--traced",
               "1", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(column(outcome, "simulated"),
              ElementsAre("false", "false", "false", "false", "true", "true"));
  EXPECT_THAT(column(outcome, "scheduler"), ElementsAre("auto", "ws", "heft", "", "ws", "heft"));
  EXPECT_DOUBLE_EQ(outcome.number("/rows/1/speedup/mean"),
                   outcome.number("/rows/0/time/mean") / outcome.number("/rows/1/time/mean"));
  EXPECT_GE(outcome.number("/rows/1/steals/mean"), 0);
  EXPECT_GT(outcome.number("/rows/2/policy_seconds/mean"), 0);
  EXPECT_GT(outcome.number("/rows/2/prediction_error/mean"), 0);
  EXPECT_EQ(outcome.number("/rows/5/tasks/mean"), outcome.number("/rows/2/tasks/mean"));
  EXPECT_NEAR(outcome.number("/rows/5/simulation_error/mean"),
              outcome.number("/rows/5/time/mean") / outcome.number("/rows/2/time/mean") - 1, 1e-9);
}

TEST_F(Compare, RefusesAProgramThatOverridesThePolicy) {
  const Outcome outcome =
      compare({"--scheduler", "eager", "--cpus", "1", "--costs", "cold", "--", tessera_command(),
               "run", "life", "--size", "64", "--steps", "1", "--scheduler", "ws"});
  EXPECT_THAT(outcome.err, HasSubstr("the program ran under ws"));
}

TEST_F(Compare, WrongUsageIsRefusedBeforeAnythingIsWritten) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{diamond, "--scheduler", "heft,hfet"}, "there is no scheduler 'hfet'"},
      {{diamond, "--scheduler", "heft:grahp=none"}, "no parameter 'grahp'"},
      {{diamond, "--scheduler", "lws"}, "The nearest to StarPU's lws is ws"},
      {{tessera_command()}, "is a program, and no graph"},
      {{diamond, "--workers", "2,,4"}, "an empty value"},
      {{diamond, "--workers", "0"}, "--workers takes a whole number"},
      {{diamond, "--workers", "20000"}, "from 1 to 16384"},
      {{diamond, "--scheduler", "absent.cpp"}, "cannot read the scheduler absent.cpp"},
      {{"life", "--devices", "none,cdua"}, "there is no kind of device 'cdua'"},
      {{diamond, "--tile", "64"}, "nothing here takes 'tile'"},
      {{diamond, "--devices", "cuda"}, "--devices is for real runs"},
      {{diamond, "--platform", "recorded"}, "is no trace"},
      {{heft_graph, "--workers", "8"}, "its own workers"},
      {{"cholesky", "--size", "100,big"}, "not 'big'"},
      {{"cholesky", "--variant", "quick"}, "the variant 'quick'"},
      {{"life", "--set", "seed=1..9000", "--steps", "1..9000"}, "split the study"},
      {{"--resume", "x", "--repeats", "3"}, "takes all its settings"},
      {{"--"}, "name a program"}};
  for (const auto& [words, cause] : cases) {
    const Outcome outcome = compare(words);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_THAT(folder.names(), ::testing::IsEmpty());
}

TEST_F(Compare, APlugInAloneIsPlottedAgainstTheUsualPolicies) {
  folder.write("mine.cpp", "#include \"fifo.hpp\"\n");
  folder.write("fifo.hpp", read_file(source_path("apps/examples/plug-ins/fifo.cpp")));
  const Outcome outcome = compare({"mine.cpp", "--repeats", "2"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("study-1/summary.svg"));
  EXPECT_THAT(read_file(folder.path("study-1/summary.svg")),
              AllOf(HasSubstr(">mine.cpp<"), HasSubstr(">heft<")));
  EXPECT_TRUE(fs::exists(folder.path("study-1/inputs/1/fifo.hpp")));
}

TEST_F(Compare, TakesBundledPoliciesAmongItsSubjects) {
  const Outcome outcome =
      compare({"random:tasks=9,workers=2", "prio", "dmda:beta=2", "--repeats", "1", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("\"prio\""), HasSubstr("\"dmda:beta=2\""),
                                 ::testing::Not(HasSubstr("\"eager\""))));
}

TEST_F(Compare, RefusesASourceWithNoPolicyBeforeAnyRun) {
  folder.write("solver.cpp", "int main() {}");
  EXPECT_THAT(compare({"solver"}).err, HasSubstr("For the policy, write solver.cpp"));
  EXPECT_THAT(compare({"solver.cpp"}).err, HasSubstr("solver.cpp has no policy. End it with"));
  EXPECT_FALSE(fs::exists(folder.path("study-1")));
}

TEST_F(Compare, NamesAFaultyPlugInByItsSourceAndNoticesOtherFlags) {
  folder.write("idle.cpp", R"(#include <tessera/scheduler.hpp>
struct Idle : tessera::Scheduler {
  void push(tessera::Task) override {}
  std::optional<tessera::Task> pop(tessera::Worker) override { return {}; }
};
TESSERA_SCHEDULER(Idle, "idle", ""))");
  const auto with_flags = [&](const std::string& flags, Words words) {
    words.insert(words.begin(),
                 {"env", "-C", folder.path(), "CXXFLAGS=" + flags, tessera_command(), "compare"});
    return Process(words).wait().err;
  };
  EXPECT_THAT(with_flags("-O0 -DDEPTH=1", {"idle.cpp", heft_graph}),
              HasSubstr("scheduler 'idle.cpp' lost task"));
  EXPECT_THAT(with_flags("-O0 -DDEPTH=2", {"--resume", "study-1"}),
              HasSubstr("CXXFLAGS='-O0 -DDEPTH=1', so new runs would not be comparable"));
}

}  // namespace
}  // namespace tessera::testing
