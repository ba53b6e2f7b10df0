// Ctrl-C and SIGTERM. Left alone, each of these runs would outlast the test's time limit.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <ctime>
#include <fstream>
#include <thread>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

using ::testing::ElementsAre;

/// By then it is well past starting, however busy the machine is.
void wait_until_it_has_computed(const Process& process) {
  clockid_t clock{};
  ASSERT_EQ(clock_getcpuclockid(process.id(), &clock), 0);
  for (timespec used{}; used.tv_sec == 0 && used.tv_nsec < 500'000'000;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    ASSERT_EQ(clock_gettime(clock, &used), 0);
  }
}

class Interrupt : public ::testing::TestWithParam<int> {
 protected:
  Process start(std::vector<std::string> words) {
    words.insert(words.begin(),
                 {tessera_command(), "run", "life", "--steps", "1000000000", "--devices", "none",
                  "--output", folder.write("out.rle", "old"), "--trace", folder.path("trace")});
    return Process(std::move(words));
  }

  /// Stops the process, checks what it left, and returns the number of tasks in its trace.
  double stop(Process& process) {
    kill(process.id(), GetParam());
    EXPECT_EQ(process.wait().status, 128 + GetParam());
    EXPECT_EQ(read_file(folder.path("out.rle")), "old");
    EXPECT_THAT(folder.names(), ElementsAre("out.rle", "trace"));
    const Outcome report = run_tessera({"report", folder.path("trace"), "--json"});
    EXPECT_EQ(report.text("/complete"), "true");
    return report.number("/tasks");
  }

  TemporaryFolder folder;
  TemporaryFolder inputs;
  // Under this rule a pattern fills its board and never settles.
  std::string restless = inputs.write("seeds.rle", "x = 3, y = 3, rule = B2/S\nb2o$2o$bo!\n");
};

TEST_P(Interrupt, WhileTasksRun) {
  Process process = start({"-i", restless, "--size", "1024", "--boundary", "torus"});
  wait_until_it_has_computed(process);
  EXPECT_GT(stop(process), 0);
}

TEST_P(Interrupt, WhileAPlainVariantRuns) {
  Process process =
      start({"-i", restless, "--size", "1024", "--boundary", "torus", "--variant", "seq"});
  wait_until_it_has_computed(process);
  EXPECT_EQ(stop(process), 0);
}

TEST_P(Interrupt, WhileTheInputIsRead) {
  const std::string pipe = inputs.path("pipe.rle");
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  Process process = start({"-i", pipe});
  const std::ofstream silent_writer(pipe);  // Opens when the reader has.
  EXPECT_EQ(stop(process), 0);
}

INSTANTIATE_TEST_SUITE_P(Signals, Interrupt, ::testing::Values(SIGINT, SIGTERM));

}  // namespace
}  // namespace tessera::testing
