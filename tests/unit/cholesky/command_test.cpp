// `tessera run cholesky`, as a user types it.
#include "support/command.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

namespace tessera::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

const std::string banner = "%%MatrixMarket matrix coordinate real symmetric\n";

Outcome cholesky(std::vector<std::string> words) {
  words.insert(words.begin(), {"run", "cholesky", "--json"});
  return run_tessera(words);
}

TEST(CholeskyCommand, GivesTheKnownDeterminants) {
  TESSERA_NEEDS_TEST_DATA();
  const std::map<std::string, double> known = {{"LFAT5", 73.53277614},
                                               {"bcsstk03", 2110.438744},
                                               {"494_bus", 1628.406033},
                                               {"permissive_banner_one_percent_eye3", 0}};
  for (const auto& [name, log_det] : known) {
    for (const char* option : {"--variant=tiled", "--variant=seq", "--tile=11"}) {
      const Outcome run =
          cholesky({option, "--check", "--input", data_path("mtx/" + name + ".mtx")});
      EXPECT_EQ(run.status, 0) << run.err;
      EXPECT_NEAR(run.number("/result/log_det"), log_det, 1e-6) << name << ' ' << option;
    }
  }
}

TEST(CholeskyCommand, RefusesOtherPublicFilesWithLineAndCause) {
  TESSERA_NEEDS_TEST_DATA();
  const std::map<std::string, std::string> causes = {
      {"young1c", ":1: .*complex"},
      {"ash219", ":14: .*not square"},
      {"orsirr_1", ":4: .*not symmetric.* line 9"},
      {"skew_int32", ":1: .*not symmetric"},
      {"windows_lineendings_nist_ex1_more_freeformat", ":34: .*not symmetric"},
      {"comments_west0067", ":6: .*'nan'"},
      {"array_symmetric_general", ":8: .*not positive definite.* column 2 "},
      {"karate", ":24: .*not positive definite.* column 1 "},
      {"fidapm05", ":360: .*not positive definite.* column 25 "}};
  for (const auto& [name, cause] : causes) {
    const Outcome run = cholesky({"--input", data_path("mtx/" + name + ".mtx")});
    EXPECT_EQ(run.status, 1) << name;
    EXPECT_THAT(run.err, ContainsRegex(name + ".mtx" + cause));
  }
}

TEST(CholeskyCommand, WritesTheFactorAndKeepsItWhenALaterRunFails) {
  TemporaryFolder folder;
  const std::string output = folder.path("l.mtx");
  const std::string factor =
      "%%MatrixMarket matrix coordinate real general\n3 3 4\n1 1 2\n3 1 -0.5\n2 2 4\n3 3 1\n";
  const std::string good = folder.write("a.mtx", banner + "3 3 4\n1 1 4\n2 2 16\n3 1 -1\n3 3 1.25");
  EXPECT_NEAR(cholesky({"--input", good, "--output", output}).number("/result/log_det"),
              std::log(64), 1e-14);
  EXPECT_EQ(read_file(output), factor);

  const std::string bad = folder.write("b.mtx", banner + "2 2 3\n1 1 1\n2 1 2\n2 2 1\n");
  const Outcome run = cholesky({"--input", bad, "--output", output});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, AllOf(HasSubstr("b.mtx:5: "), HasSubstr("column 2 ")));
  EXPECT_EQ(read_file(output), factor);
}

TEST(CholeskyCommand, GeneratesAMatrixFromItsSeed) {
  const Outcome run = cholesky({"--check"});
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_GT(run.number("/result/gigaflops"), 0);
  const auto log_det = [](const char* seed) {
    return cholesky({"--size", "50", "--seed", seed}).number("/result/log_det");
  };
  EXPECT_EQ(log_det("7"), log_det("7"));
  EXPECT_NE(log_det("7"), log_det("8"));
}

TEST(CholeskyCommand, RefusesASizeThatCannotFitWithTheFigure) {
  TemporaryFolder folder;
  const std::string file = folder.write("huge.mtx", banner + "4000000 4000000 1\n1 1 1\n");
  const Outcome generated = cholesky({"--size", "4000000"});
  const Outcome loaded = cholesky({"--input", file});
  EXPECT_EQ(generated.status, 1);
  EXPECT_THAT(generated.err, ContainsRegex("116[.0-9]* TiB"));
  EXPECT_EQ(loaded.status, 1);
  EXPECT_THAT(loaded.err, ContainsRegex("huge.mtx:2: .*116[.0-9]* TiB"));
}

TEST(CholeskyCommand, RefusesRatherThanHangsWhenOpenBlasHasNoRoom) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "sanitizers need terabytes of address space";
#endif
  const Outcome run = Process({"prlimit", "--as=600000000", tessera_command(), "run", "cholesky",
                               "--size", "500", "--cpus", "3", "--devices", "none"})
                          .wait();
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("address space that OpenBLAS needs"));
}

TEST(CholeskyCommand, RefusesOptionsThatDoNotGoTogether) {
  EXPECT_EQ(cholesky({"--size", "5000", "--tile", "1"}).status, 2);
  TemporaryFolder folder;
  const std::string file = folder.write("a.mtx", banner + "1 1 1\n1 1 1\n");
  EXPECT_EQ(cholesky({"--size", "5", "--input", file}).status, 2);
}

TEST(CholeskyCommand, RefusesAPivotThatIsOnlyARoundingError) {
  TemporaryFolder folder;
  const std::string singular = folder.write("s.mtx", banner + "2 2 3\n1 1 2\n2 1 2\n2 2 2\n");
  const std::string scaled = folder.write("d.mtx", banner + "2 2 2\n1 1 1e200\n2 2 1e-200\n");
  for (const char* option : {"--variant=tiled", "--variant=seq", "--tile=1"}) {
    const Outcome run = cholesky({option, "--input", singular});
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err, ContainsRegex("s.mtx:5: .*column 2 .*rounding"));
    EXPECT_EQ(cholesky({option, "--input", scaled}).status, 0);
  }
}

}  // namespace
}  // namespace tessera::testing
