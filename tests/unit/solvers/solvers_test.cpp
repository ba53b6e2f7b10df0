// The apps adi, jacobi and matmul, as a user types them, against answers worked out here.
#include <gmock/gmock.h>

#include <cmath>
#include <io/npy.hpp>
#include <numbers>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

using ::testing::ContainsRegex;
using Words = std::vector<std::string>;
using Values = std::vector<double>;

class Solvers : public ::testing::Test {
 protected:
  std::string npy(const char* name, const Values& values, const io::Shape& shape) {
    std::string bytes;
    io::write_npy(values, shape, [&](std::string_view piece) { bytes += piece; });
    return folder_.write(name, bytes);
  }
  std::string mtx(const char* name, const std::string& rest) {
    return folder_.write(name, "%%MatrixMarket matrix " + rest);
  }

  Outcome run(Words words, const Words& more = {}) {
    words.insert(words.begin(), "run");
    words.insert(words.end(), {"--json", "--output", folder_.path("out.npy")});
    words.insert(words.end(), more.begin(), more.end());
    return run_tessera(words);
  }
  /// The output of a run that has passed `--check`.
  Values result(Words words, const Words& more = {}) {
    words.emplace_back("--check");
    last_ = run(words, more);
    EXPECT_EQ(last_.status, 0) << last_.err << ::testing::PrintToString(words);
    return last_.status == 0 ? io::NpyFile(folder_.path("out.npy")).read<double>() : Values{};
  }
  void expect_refusal(const Words& words, const char* cause, int status = 1) {
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, status) << cause;
    EXPECT_THAT(outcome.err, ContainsRegex(cause));
  }
  void expect_same_bits(const Words& words, const std::vector<Words>& ways) {
    const Values first = result(words, {"--cpus=1"});
    for (const Words& way : ways) EXPECT_EQ(result(words, way), first) << way.front();
  }
  static bool has_gpu() { return run_tessera({"machine", "--devices=cuda"}).status == 0; }

  TemporaryFolder folder_;
  Outcome last_;
};

double greatest_difference(const Values& a, const Values& b) {
  double greatest = a.size() == b.size() ? 0 : HUGE_VAL;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i)
    greatest = std::max(greatest, std::abs(a[i] - b[i]));
  return greatest;
}

std::string sample(const char* name) { return std::string(TESSERA_SUITE) + "/" + name; }

/// Gauss's elimination for -h x[i-1] + (1 + 2h) x[i] - h x[i+1] = g[i], with x = 1 at both ends.
Values solve_line(Values g, double h) {
  const std::size_t n = g.size();
  Values diagonal(n, 1 + 2 * h);
  g[1] += h;
  for (std::size_t i = 2; i + 1 < n; ++i) {
    diagonal[i] -= h * h / diagonal[i - 1];
    g[i] += h * g[i - 1] / diagonal[i - 1];
  }
  g[0] = g[n - 1] = 1;
  for (std::size_t i = n - 2; i > 0; --i) g[i] = (g[i] + h * g[i + 1]) / diagonal[i];
  return g;
}

TEST_F(Solvers, AdiSolvesPolybenchsProblem) {
  constexpr int n = 40;
  constexpr int steps = 20;
  const double r1 = 2.0 * n * n / steps;
  const double r2 = 1.0 * n * n / steps;
  Values u(std::size_t{n} * n);
  for (int i = 0; i < n * n; ++i) u[i] = double(i / n + n - i % n) / n;  // NOLINT(*-division)
  for (int step = 0; step < steps; ++step) {
    std::vector<Values> columns(n, Values(n));
    for (int c = 1; c < n - 1; ++c) {
      for (int r = 1; r < n - 1; ++r)
        columns[c][r] = r2 / 2 * (u[r * n + c - 1] + u[r * n + c + 1]) + (1 - r2) * u[r * n + c];
      columns[c] = solve_line(columns[c], r1 / 2);
    }
    for (int r = 1; r < n - 1; ++r) {
      Values row(n);
      for (int c = 1; c < n - 1; ++c)
        row[c] = r1 / 2 * (columns[c][r - 1] + columns[c][r + 1]) + (1 - r1) * columns[c][r];
      std::ranges::copy(solve_line(row, r2 / 2), &u[std::size_t{n} * r]);
    }
  }
  for (const char* variant : {"tiled", "omp", "seq"}) {
    const Values found = result({"adi", "--size=40", "--steps=20", "--variant", variant});
    EXPECT_LT(greatest_difference(found, u), 1e-11) << variant;
  }
}

TEST_F(Solvers, AdiConvergesAtSecondOrder) {
  // u = 1 + x + exp(-3 pi^2 t) sin(pi x) sin(pi y) solves u_t = u_xx + 2 u_yy.
  constexpr double end = 0.05;
  const auto exact = [](int n, double time) {
    using std::numbers::pi;
    Values u;
    for (int y = 0; y <= n; ++y) {
      for (int x = 0; x <= n; ++x) {
        u.push_back(1 + 1.0 * x / n +
                    std::exp(-3 * pi * pi * time) * std::sin(pi * x / n) * std::sin(pi * y / n));
      }
    }
    return u;
  };
  Values errors;
  for (const int n : {20, 40, 80}) {
    const int steps = n / 10;
    const double ratio = end / steps * n * n;
    const Values found = result({"adi", "--input", npy("u.npy", exact(n, 0), {n + 1, n + 1}),
                                 "--steps", std::to_string(steps), "--rx", std::to_string(ratio),
                                 "--ry", std::to_string(2 * ratio)});
    errors.push_back(greatest_difference(found, exact(n, end)));
  }
  EXPECT_NEAR(errors[0] / errors[1], 4, 0.2);
  EXPECT_NEAR(errors[1] / errors[2], 4, 0.1);
}

TEST_F(Solvers, AdiTakesAnyShapeAndGivesTheSameBitsHoweverItRuns) {
  for (const char* size : {"1", "2x9", "3", "3x70", "70x3", "34", "35x67", "1031x37"})
    EXPECT_FALSE(result({"adi", "--steps=3", "--size", size}).empty());
  result({"adi", "--input", sample("adi/samples/hot-spot.npy"), "--rx=0", "--ry=0.01"});
  expect_same_bits({"adi", "--size=211x307", "--steps=7"},
                   {{"--cpus=3", "--tile=1"},
                    {"--scheduler=heft", "--cpus=2"},
                    {"--frame-every=2", "--frames", folder_.path("frames")}});
}

TEST_F(Solvers, AdiRefusesBadInput) {
  expect_refusal({"adi", "--input", npy("u.npy", {1, 2, 3}, {3})}, "shape is \\(3,\\).*2-D");
  expect_refusal({"adi", "--input", npy("u.npy", {1, 2, NAN, 4}, {2, 2})}, "\\[1, 0\\] is NaN");
  expect_refusal({"adi", "--rx=-1"}, "--rx takes a number from 0 to .*, not '-1'", 2);
  Values huge(25, 1e308);
  huge[12] = -1e308;
  expect_refusal({"adi", "--input", npy("u.npy", huge, {5, 5})}, "overflowed");
}

TEST_F(Solvers, JacobiFindsAKnownSolutionFromEveryKindOfFile) {
  const Values x{1, -2, 3};
  const Words matrices{
      npy("a.npy", {4, 1, 0, 1, 5, 2, 0, 2, 6}, {3, 3}),
      mtx("general.mtx", "array real general\n3 3\n4\n1\n0\n1\n5\n2\n0\n2\n6\n"),
      mtx("lower.mtx", "coordinate real symmetric\n3 3 5\n3 3 6\n2 1 1\n1 1 4\n3 2 2\n2 2 5\n")};
  const Words vectors{npy("b.npy", {2, -3, 14}, {3}), npy("column.npy", {2, -3, 14}, {3, 1}),
                      mtx("b.mtx", "array real general\n3 1\n2\n-3\n14\n")};
  const Words variants{"tiled", "omp", "seq"};
  for (std::size_t i = 0; i < 3; ++i) {
    const Values found =
        result({"jacobi", "-i", matrices[i], vectors[i], "--variant", variants[i]});
    EXPECT_LT(greatest_difference(found, x), 1e-9);
    EXPECT_LE(last_.number("/result/residual"), 1e-10);
  }

  // One iteration gives b / diagonal.
  const Values first = result({"jacobi", "-i", matrices[2], vectors[0], "--steps=1", "--tile=1"});
  EXPECT_LT(greatest_difference(first, {0.5, -0.6, 14.0 / 6}), 1e-15);
  EXPECT_EQ(last_.number("/result/iterations"), 1);
  EXPECT_NEAR(last_.number("/result/residual"), std::hypot(0.6, 31.0 / 6, 1.2) / std::sqrt(209.0),
              1e-14);

  for (const double scale : {0.0, 1e-200, 1e200}) {
    const Values found = result(
        {"jacobi", "-i", matrices[0], npy("b.npy", {2 * scale, -3 * scale, 14 * scale}, {3})});
    EXPECT_LE(greatest_difference(found, {scale, -2 * scale, 3 * scale}), 1e-9 * scale);
  }
  result(
      {"jacobi", "-i", sample("jacobi/samples/plate.mtx"), sample("jacobi/samples/heating.mtx")});
}

TEST_F(Solvers, JacobiSolvesABarelyDominantPublicMatrix) {
  TESSERA_NEEDS_TEST_DATA();
  result({"jacobi", "-i", data_path("mtx/orsirr_1.mtx"), npy("b.npy", Values(1030, 1), {1030}),
          "--tolerance=1e-6"});
  EXPECT_LE(last_.number("/result/residual"), 1e-6);
  expect_refusal(
      {"jacobi", "-i", data_path("mtx/bcsstk03.mtx"), npy("b.npy", Values(112, 1), {112})},
      "diverges");
}

// The rows of the boundary are 1, and those inside are of order 1 / h^2. So the residual leaps in
// the first iteration, and takes some 30,000 to come back to 1.
TEST_F(Solvers, JacobiConvergesThoughItsResidualRisesFirst) {
  constexpr Index n = 120;
  Values a(n * n);
  a.front() = a.back() = 1;
  for (Index i = 1; i < n - 1; ++i) {
    a[i * n + i - 1] = a[i * n + i + 1] = -1e8;
    a[i * n + i] = 2e8;
  }
  Values b(n);
  b.back() = 1;
  Values line(n);
  for (Index i = 0; i < n; ++i) line[i] = static_cast<double>(i) / (n - 1);
  const Words system{"jacobi", "-i", npy("a.npy", a, {n, n}), npy("b.npy", b, {n})};
  EXPECT_LT(greatest_difference(result(system, {"--tolerance=0.01"}), line), 1e-6);
  result(system, {"--steps=20"});
  EXPECT_GT(last_.number("/result/residual"), 1e6);
}

TEST_F(Solvers, AdiChecksTemperaturesThatHaveDwindled) {
  Values u(std::size_t{9} * 40);
  u[4 * 40 + 20] = 1e-315;
  result({"adi", "-i", npy("u.npy", u, {9, 40}), "--rx=0.3", "--ry=0.7", "--steps=9"});
}

TEST_F(Solvers, JacobiGivesTheSameBitsHoweverItRuns) {
  const std::vector<Words> ways{{"--cpus=3"},
                                {"--scheduler=heft", "--cpus=2"},
                                {"--variant=omp"},
                                {"--variant=seq"},
                                {"--frame-every=51", "--frames", folder_.path("frames")}};
  expect_same_bits({"jacobi", "--size=331"}, ways);
  expect_same_bits({"jacobi", "--size=1009", "--sparse", "--tile=70"}, ways);
  for (const char* size : {"--size=1", "--size=2"}) result({"jacobi", "--sparse", size});
}

TEST_F(Solvers, JacobiStopsWithTheCause) {
  const std::string b = npy("b.npy", {1, 1}, {2});
  const auto with = [&](const Values& a) { return npy("a.npy", a, {2, 2}); };
  expect_refusal({"jacobi", "-i", with({1, 2, 3, 1}), b}, "diverges");
  expect_refusal({"jacobi", "-i", with({1, 2, 3, 1}), b, "--steps=20"}, "diverges: after 20");
  expect_refusal({"jacobi", "-i", with({1e-300, 1e300, 1e300, 1e-300}), b}, "overflowed");
  expect_refusal({"jacobi", "-i", with({1, 1, -1, 1}), b}, "does not converge");
  expect_refusal({"jacobi", "-i", with({1, 2, 3, 0}), b}, "a.npy: the diagonal is zero in row 2");
  expect_refusal({"jacobi", "-i", with({1, NAN, 3, 1}), b}, "\\[0, 1\\] is NaN");
  expect_refusal({"jacobi", "-i",
                  mtx("a.mtx", "coordinate real general\n2000000000 2000000000 1\n1 1 1\n"), b},
                 "a.mtx:2: the diagonal is zero in row 2");
  expect_refusal(
      {"jacobi", "-i", mtx("a.mtx", "coordinate real general\n2 2 3\n1 1 1\n2 2 1\n1 1 1\n"), b},
      "a.mtx:5: .*already given on line 3");
  expect_refusal({"jacobi", "-i", npy("a.npy", {1}, {1, 1}), b}, "b.npy: .*\\(2,\\).*1 x 1");
}

TEST_F(Solvers, MatmulGivesTheProduct) {
  const Words files{"matmul", "-i", sample("matmul/samples/a.npy"), sample("matmul/samples/b.npy")};
  for (const char* way : {"--variant=tiled", "--variant=omp", "--variant=seq", "--tile=1"})
    EXPECT_EQ(result(files, {way}), (Values{38, 44, 50, 56, 83, 98, 113, 128})) << way;
  EXPECT_EQ(io::NpyFile(folder_.path("out.npy")).shape(), (io::Shape{2, 4}));
  for (const char* size : {"1", "1x1x977", "977x1x3", "3x977x1"})
    result({"matmul", "--size", size});
  for (const char* size : {"--size=211x307x401", "--size=613x599x787", "--size=1013x19x1601"})
    expect_same_bits({"matmul", size},
                     {{"--cpus=2"}, {"--cpus=7"}, {"--cpus=16", "--scheduler=static"}});
  EXPECT_GT(last_.number("/result/gigaflops"), 0);
}

TEST_F(Solvers, MatmulRefusesBadInput) {
  const std::string a = npy("a.npy", {1e200, 1}, {1, 2});
  expect_refusal({"matmul", "-i", a, a}, "B needs 2 rows");
  expect_refusal({"matmul", "-i", a, npy("b.npy", {1e200, 1}, {2, 1})}, "overflowed");
  expect_refusal({"matmul", "--size=2000000000"}, "memory");
}

TEST_F(Solvers, MatmulRunsOnOpenclAloneAndBesideCores) {
  const Outcome machine = run_tessera({"machine", "--devices=opencl0"});
  if (machine.status != 0) GTEST_SKIP() << machine.err;
  const Words alone{"--devices=opencl0", "--cpus=0"};
  EXPECT_EQ(result({"matmul", "-i", sample("matmul/samples/a.npy"), sample("matmul/samples/b.npy")},
                   alone),
            (Values{38, 44, 50, 56, 83, 98, 113, 128}));
  result({"matmul", "--size=67x131x2100"}, alone);
  result({"matmul", "--size=211x307x50", "--devices=opencl0", "--cpus=2", "--tile=100",
          "--scheduler=static"});
}

TEST_F(Solvers, JacobiOnCudaTakesRowsOfAnyLength) {
  if (!has_gpu()) GTEST_SKIP() << "no CUDA device";
  constexpr int order = 701;
  for (const int every : {3, 300}) {  // So many rows apart, one is full.
    std::string entries;
    int count = 0;
    for (int row = 1; row <= order; ++row) {
      for (int col = 1; col <= order; ++col) {
        if (col != row && row % every != 0) continue;
        const int value = col == row ? 3 * order : col % 3 + 1;
        entries +=
            std::to_string(row) + ' ' + std::to_string(col) + ' ' + std::to_string(value) + '\n';
        ++count;
      }
    }
    const std::string a =
        mtx("a.mtx", "coordinate real general\n701 701 " + std::to_string(count) + '\n' + entries);
    result({"jacobi", "--devices=cuda", "--input", a, npy("b.npy", Values(order, 1), {order})});
  }
}

TEST_F(Solvers, CudaAgreesAloneAndBesideCores) {
  if (!has_gpu()) GTEST_SKIP() << "no CUDA device";
  const std::vector<Words> problems{{"adi", "--size=211x307", "--steps=7"},
                                    {"adi", "--size=1100x2100", "--steps=3"},
                                    {"jacobi", "--size=331"},
                                    {"jacobi", "--size=10007", "--sparse"},
                                    {"matmul", "--size=211x307x2500"}};
  for (const Words& problem : problems) {
    result(problem, {"--devices=cuda", "--cpus=0"});
    result(problem, {"--devices=cuda", "--cpus=2", "--tile=100", "--scheduler=static"});
  }
}

TEST_F(Solvers, ProblemsLargerThanTheCudaDeviceNeedNoTile) {
  if (!has_gpu()) GTEST_SKIP() << "no CUDA device";
  for (const Words& problem :
       {Words{"adi", "--size=1200", "--steps=3"}, {"jacobi", "--size=1500"}}) {
    for (const char* cpus : {"--cpus=0", "--cpus=2"})
      result(problem, {"--devices=cuda:memory=8M", cpus});
  }
}

}  // namespace
}  // namespace tessera::testing
