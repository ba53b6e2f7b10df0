#include <gmock/gmock.h>

#include <io/rle.hpp>
#include <set>
#include <tessera/error.hpp>

namespace tessera::io {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

LifePattern parse(const std::string& text) { return read_rle({"p.rle", text}).pattern; }

std::set<Point> live(const std::string& text) {
  std::set<Point> points;
  parse(text).cells.for_each([&](Point cell) { points.insert(cell); });
  return points;
}

std::string written(const LifePattern& pattern) {
  std::string text;
  write_rle(pattern, [&](std::string_view bytes) { text += bytes; });
  return text;
}

TEST(LifeRle, ReadsAPatternHoweverItWasSaved) {
  const std::set<Point> expected{{1, 0}, {12, 2}, {13, 2}};
  for (const char* text : {
           "x = 14, y = 3, rule = B3/S23\nbo2$12b2o!\n",
           "\xEF\xBB\xBF#N Name\r\n\r\n#C x = 1\r\nx = 14, y = 3\r\nbo$$\r\n12b2o!",
           "#C\rx=14,y=3\rbo12b2$1\r2 b\t2o!",
           "  X = 14 , Y = 3 , Rule = b3/s23 \n\n.A2$\n#C between\n12.2A! and then 5o",
           "x = 14, y = 3\nbo2$12b2o",
           "x = 0, y = 0\nbo2$12b2o!",
       }) {
    EXPECT_EQ(live(text), expected) << text;
  }
}

TEST(LifeRle, KnowsEverySpellingOfARule) {
  const std::vector<std::pair<std::string, std::string>> spellings{{"b36/s23", "B36/S23"},
                                                                   {"s23/b63", "B36/S23"},
                                                                   {"B36S23", "B36/S23"},
                                                                   {"23/36", "B36/S23"},
                                                                   {"/2", "B2/S"},
                                                                   {"B2/S", "B2/S"},
                                                                   {"B/S012345678", "B/S012345678"},
                                                                   {"Life", "B3/S23"},
                                                                   {"B3/S23:T0,68", "B3/S23:T0,68"},
                                                                   {"23/3:t9", "B3/S23:T9,9"},
                                                                   {"B3/S23:P4, 5", "B3/S23:P4,5"},
                                                                   {"B3/S23:T0,0", "B3/S23"}};
  for (const auto& [spelling, name] : spellings) {
    EXPECT_EQ(rule_name(parse("x = 1, y = 1, rule = " + spelling + "\no!").universe), name);
  }
  EXPECT_EQ(rule_name(parse("#r 23/36\nx = 1, y = 1\no!").universe), "B36/S23");
}

TEST(LifeRle, PlacesAPatternAsGollyDoes) {
  EXPECT_EQ(live("x = 3, y = 1, rule = B3/S23:T10,7\no!"), (std::set<Point>{{4, 3}}));
  EXPECT_EQ(live("x = 3, y = 4, rule = B3/S23:T0,7\no!"), (std::set<Point>{{0, 1}}));
  EXPECT_EQ(live("#CXRLE Pos=-5,2\nx = 1, y = 1, rule = B3/S23:T10,7\no!"),
            (std::set<Point>{{0, 5}}));
  EXPECT_EQ(live("#CXRLE Pos=-70,-1 Gen=4\nx = 1, y = 1\no!"), (std::set<Point>{{-70, -1}}));
}

TEST(LifeRle, NamesTheFileTheLineAndTheCause) {
  const std::string header = "#C\nx = 3, y = 3";
  const std::vector<std::array<std::string, 3>> cases{
      {"", "1", "no header"},
      {"#N\nbo$2bo$3o!", "2", "expected a header"},
      {"x = -3, y = 3\no!", "1", "negative"},
      {"x = 99999999999999999999, y = 3\no!", "1", "too large"},
      {"#CXRLE Pos=1\nx = 1, y = 1\no!", "1", "expected a position"},
      {header + ", rule = LifeHistory:T31,20\nA!", "2", "more than two states"},
      {header + ", rule = 345/2/4\no!", "2", "more than two states"},
      {header + ", rule = B2-a/S12\no!", "2", "not totalistic"},
      {header + ", rule = B2/S34H\no!", "2", "hexagonal"},
      {header + ", rule = B2/S013V\no!", "2", "von Neumann"},
      {header + ", rule = B39/S23\no!", "2", "from 0 to 8"},
      {header + ", rule = B03/S23\no!", "2", "B0"},
      {header + ", rule = B3/S23:K10*,10\no!", "2", "Klein bottle"},
      {header + ", rule = B3/S23:T10+1,10\no!", "2", "shifted"},
      {header + ", rule = B3/S23:T\no!", "2", "no valid board"},
      {header + ", rule = B3/S23:T2,9\no!", "2", "does not fit"},
      {header + ", rule = B3/S23:T3,3\no$\n4o!", "4", "does not fit"},
      {header + "\r\no$\r\nbz!", "4", "found 'z'"},
      {header + "\noB!", "3", "more than two states"},
      {header + "\n0o!", "3", "count of 0"},
      {header + "\no3!", "3", "ends with a count"},
      {header + "\nbo$2b", "3", "cut short"},
      {header + "\n99999999999999999999b!", "3", "too long"},
      {header + "\n999999999999999b999999999999999b!", "3", "too large"},
      {header + "\n999999999999999o!", "3", "of memory"}};
  for (const auto& refusal : cases) {
    EXPECT_THAT(
        [&] { parse(refusal[0]); },
        ThrowsMessage<Error>(AllOf(HasSubstr("p.rle:" + refusal[1] + ": "), HasSubstr(refusal[2]))))
        << refusal[0];
  }
}

TEST(LifeRle, WritesWhatItRead) {
  for (const char* text : {
           "#CXRLE Pos=-3,-70\nx = 206, y = 131, rule = B36/S23\n2b200obobo130$o!\n",
           "#CXRLE Pos=-5,-3\nx = 10, y = 7, rule = B3/S23:T10,7\n2$3bo!\n",
           "#CXRLE Pos=8,-3\nx = 1, y = 7, rule = B3/S23:T0,7\n2$o!\n",
           "#CXRLE Pos=0,0\nx = 900000000002, y = 1, rule = B3/S23\no900000000000bo!\n",
           "#CXRLE Pos=0,0\nx = 0, y = 0, rule = B3/S23\n!\n",
       }) {
    EXPECT_EQ(written(parse(text)), text);
  }
}

TEST(LifeRle, KeepsLinesWithinSeventyCharacters) {
  LifePattern pattern;
  for (Index y = 0; y < 100; ++y) pattern.cells.add({y - 50, y}, 0x9E3779B97F4A7C15U * (y + 1));
  const std::string text = written(pattern);
  for (std::string_view rest = text; !rest.empty();) EXPECT_LE(take_line(rest).size(), 70U);
  EXPECT_TRUE(parse(text).cells == pattern.cells);
}

}  // namespace
}  // namespace tessera::io
