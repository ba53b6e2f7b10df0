// One core and 256 MB. The limit is on address space, which is stricter than one on memory.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "limits.hpp"
#include "support/command.hpp"
#include "support/policies.hpp"

namespace tessera::testing {
namespace {

Outcome run_confined(const std::vector<std::string>& command) {
  std::vector<std::string> words{"prlimit",
                                 "--as=256000000",
                                 "--stack=8388608",
                                 "taskset",
                                 "-c",
                                 std::to_string(drivers::allowed_processors().back())};
  words.insert(words.end(), command.begin(), command.end());
  return Process(words).wait();
}

TEST(OneCoreAnd256Megabytes, RunCheckTraceAndReportApps) {
  const TemporaryFolder folder;
  const std::string trace = folder.path("run.trace");
  for (const char* app : {"life", "heat", "nbody"}) {
    const Outcome run = run_confined({tessera_command(), "run", app, "--dataset", "tiny", "--check",
                                      "--trace", trace, "--json"});
    ASSERT_EQ(run.status, 0) << app << ": " << run.err;
    EXPECT_EQ(run.text("/workers"), R"(["cpu0"])");
    EXPECT_GT(run_confined({tessera_command(), "report", trace, "--json"}).number("/tasks"), 0);
  }
}

TEST(OneCoreAnd256Megabytes, HoldTheStacksOfARecursionUnderEveryPolicy) {
  for (const std::string& policy : bundled_policies()) {
    const Outcome run = run_confined({"env", "TESSERA_SCHEDULER=" + policy, NESTED_EXAMPLE});
    EXPECT_EQ(run.out, "fibonacci(20) = 6765\n") << policy << ": " << run.err;
  }
}

TEST(OneCoreAnd256Megabytes, LeaveMoreThanHalfToTheData) {
  // Three grids of 48 MiB.
  const Outcome run =
      run_confined({tessera_command(), "run", "heat", "--size", "2500", "--steps", "2"});
  EXPECT_EQ(run.status, 0) << run.err;
}

TEST(OneCoreAnd256Megabytes, RefuseAProblemThatIsTooLarge) {
  const Outcome run = run_confined({tessera_command(), "run", "heat", "--size", "16384"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, ::testing::HasSubstr("this process can have 244.1 MiB"));
}

TEST(OneCoreAnd256Megabytes, RefuseAManifestThatIsTooLarge) {
  const TemporaryFolder folder;
  const std::string manifest = folder.path("checkpoint-000001-step-1/manifest");
  std::filesystem::create_directory(std::filesystem::path(manifest).parent_path());
  std::ofstream(manifest).close();
  std::filesystem::resize_file(manifest, std::size_t{1} << 30U);
  const Outcome run = run_confined(
      {tessera_command(), "run", "heat", "--size", "64", "--checkpoint", folder.path()});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, ::testing::HasSubstr("manifest needs 1.0 GiB of memory"));
}

}  // namespace
}  // namespace tessera::testing
