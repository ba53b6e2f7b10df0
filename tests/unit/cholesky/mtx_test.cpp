// The Matrix Market reader and writer.
#include <gmock/gmock.h>

#include <array>
#include <io/mtx.hpp>
#include <string>
#include <tessera/error.hpp>
#include <tuple>

namespace tessera::io::mtx {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Triples = std::vector<std::tuple<int, int, double>>;

const std::string general = "%%MatrixMarket matrix coordinate real general\n";
const std::string symmetric = "%%MatrixMarket matrix coordinate real symmetric\n";
const std::string array = "%%MatrixMarket matrix array real ";

Triples read(const std::string& text, bool folded) {
  const TextFile file("m.mtx", text);
  Reader reader(file);
  Triples triples;
  for (const Entry& entry : folded ? read_symmetric(reader) : reader.entries()) {
    triples.emplace_back(entry.row + 1, entry.col + 1, entry.value);
  }
  return triples;
}

TEST(Mtx, ReadsRectanglesPatternsAndSkewArraysAsStored) {
  EXPECT_EQ(read(array + "general\n1 2\n5\n6\n", false), (Triples{{1, 1, 5}, {1, 2, 6}}));
  EXPECT_EQ(read(array + "skew-symmetric\n3 3\n1\n2\n3\n", false),
            (Triples{{2, 1, 1}, {3, 1, 2}, {3, 2, 3}}));
  EXPECT_EQ(read("%%MatrixMarket matrix coordinate pattern general\n2 5 1\n2 4\n", false),
            (Triples{{2, 4, 1}}));
}

TEST(Mtx, EverySpellingOfOneSymmetricMatrixReadsTheSame) {
  const std::vector<std::string> spellings = {
      symmetric + "2 2 3\n1 1 4\n2 1 -0.5\n2 2 3\n",
      symmetric + "2 2 3\n2 2 3\n1 2 -.5\n1 1 4",
      symmetric + "2 2 4\n1 1 4\n2 1 -0.5\n1 2 -0.5\n2 2 3\n",
      general + "2 2 4\n1 2 -0.5\n1 1 +4.\n2 1 -5E-1\n2 2 3\n",
      general + "2 2 4\n1 1 4\n1 2 -0.50000000000001\n2 1 -0.5\n2 2 3\n",
      array + "symmetric\n2 2\n4\n-0.5\n3\n",
      array + "general\n2 2\n4\n-0.5\n-0.5\n3\n",
      "\xEF\xBB\xBF\r\n%matrixmarket  MATRIX\tCoordinate Real Hermitian \r\n% a\r\n\r\n 2 2 3\r\n" +
          std::string("1\t1\t4\r\n% b\r\n2 1 -0.5 % c\r\n2 2 3\r\n\r\n")};
  for (const std::string& text : spellings) {
    EXPECT_EQ(read(text, true), (Triples{{1, 1, 4}, {2, 1, -0.5}, {2, 2, 3}})) << text;
  }
}

TEST(Mtx, EveryFaultNamesItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"", "m.mtx:1: not a Matrix Market file"},
      {"1 1 1\n", "m.mtx:1: not a Matrix Market file"},
      {"%%MatrixMarket matrix array complex general\n", ":1: the matrix is complex"},
      {array + "\n", ":1: the banner has nothing where it needs general"},
      {array + "upper\n", ":1: the banner has 'upper'"},
      {array + "skew-symmetric\n2 2\n1\n", ":1: the matrix is not symmetric"},
      {general + "% only\n", ":2: the file ends before the size"},
      {general + "2 2\n", ":2: the number of entries is missing"},
      {general + "-2 2 0\n", ":2: the number of rows is '-2', which is out of the range"},
      {general + "2 3 0\n", ":2: the matrix is not square"},
      {symmetric + "2 3 0\n", ":2: the matrix is not square"},
      {general + "2 2 1\n0 1 1\n", ":3: the row is '0', which is out of the range 1 to 2"},
      {general + "2 2 1\n1 3 1\n", ":3: the column is '3', which is out of the range 1 to 2"},
      {general + "2 2 1\n1 1.5 1\n", ":3: the column is '1.5', which is not a whole number"},
      {general + "2 2 1\n1 1\n", ":3: the value is missing"},
      {general + "2 2 1\n1 1 1,5\n", ":3: the value is '1,5', which is not a number"},
      {general + "2 2 1\n1 1 NaN\n", ":3: the value is 'NaN', which is not a finite number"},
      {general + "2 2 1\n1 1 -inf\n", ":3: the value is '-inf', which is not a finite number"},
      {general + "2 2 1\n1 1 1e999\n", ":3: the value is '1e999', which is out of the range"},
      {general + "2 2 1\n1 1 1 \x1b[0m\n", ":3: unexpected '\\x1b[0m' after the value"},
      {general + "2 2 1\n1 1 1\n\n2 2 1\n", ":5: too many entries: line 2 announces 1"},
      {general + "2 2 9000000000000000000\n1 1 1\n", ":3: too few entries: the file ends after 1"},
      {array + "general\n2000000000 2000000000\n1\n", ":3: too few entries"},
      {symmetric + "2 2 3\n2 1 1\n1 1 1\n2 1 1\n", ":5: entry (2, 1) was already given on line 3"},
      {symmetric + "2 2 2\n1 2 7\n2 1 8\n",
       ":4: the matrix is not symmetric: entry (2, 1) on line 4 is 8, but entry (1, 2) on line 3 "
       "is 7"},
      {general + "2 2 1\n1 2 7\n", "entry (1, 2) on line 3 is 7, but there is no entry (2, 1)"},
      {general + "2 2 3\n1 1 1e-30\n2 2 1e-30\n2 1 1e-31\n", ":5: the matrix is not symmetric"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { read(fault.first, true); }, ThrowsMessage<Error>(HasSubstr(fault.second)));
  }
}

TEST(Mtx, ALowerTriangleIsWrittenExactly) {
  const std::array<double, 8> elements = {1.0 / 3, -2e-300, 0, 9, 9, 0.1, 5, 9};
  std::string text;
  write_lower_triangle({elements.data(), 3, 2, 4}, [&](std::string_view piece) { text += piece; });
  EXPECT_EQ(read(text, false), (Triples{{1, 1, 1.0 / 3}, {2, 1, -2e-300}, {2, 2, 0.1}, {3, 2, 5}}));
}

}  // namespace
}  // namespace tessera::io::mtx
