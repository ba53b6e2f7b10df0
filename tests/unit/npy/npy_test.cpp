#include <gtest/gtest.h>

#include <cmath>
#include <io/npy.hpp>
#include <numeric>
#include <tessera/error.hpp>

#include "support/test_data.hpp"

namespace tessera::io {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& dictionary, const std::string& data, char version = 1) {
  std::string bytes = "\x93NUMPY"s + version + '\0' + static_cast<char>(dictionary.size() + 1);
  return bytes + std::string(version == 1 ? 1 : 3, '\0') + dictionary + '\n' + data;
}

std::string header(const std::string& type, const std::string& shape, bool fortran = false) {
  return "{'descr': " + type + ", 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

std::string bytes_of(const std::vector<double>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

template <class T = double>
std::vector<T> read(const std::string& bytes) {
  testing::TemporaryFolder folder;
  return NpyFile(folder.write("a.npy", bytes)).read<T>();
}

template <class T = double>
void expect_refusal(const std::string& bytes, const std::string& cause) {
  try {
    read<T>(bytes);
    ADD_FAILURE() << "accepted, but " << cause;
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_NE(message.find("a.npy: "), std::string::npos) << message;
    EXPECT_NE(message.find(cause), std::string::npos) << message;
  }
}

TEST(Npy, ReadsEveryTypeInBothByteOrders) {
  struct Case {
    std::string code;
    std::string big_endian;
    double value;
  };
  for (const auto& [code, big, value] :
       std::vector<Case>{{"f2", "\xc1\x00"s, -2.5},
                         {"f2", "\x00\x01"s, 0x1p-24},
                         {"f4", "\xc0\x20\0\0"s, -2.5},
                         {"f8", "\xc0\x04\0\0\0\0\0\0"s, -2.5},
                         {"i1", "\xfe", -2},
                         {"i2", "\xff\xfe", -2},
                         {"i4", "\xff\xff\xff\xfe", -2},
                         {"i8", "\xff\xff\xff\xff\xff\xff\xff\xfe", -2},
                         {"u1", "\xfe", 254},
                         {"u2", "\xff\xfe", 65534},
                         {"u4", "\xff\xff\xff\xfe", 4294967294},
                         {"u8", "\x80\0\0\0\0\0\0\0"s, 0x1p63}}) {
    const std::string little(big.rbegin(), big.rend());
    EXPECT_EQ(read(npy(header("'>" + code + "'", "(1,)"), big)), std::vector{value}) << code;
    EXPECT_EQ(read<float>(npy(header("'<" + code + "'", "()"), little)),
              std::vector{static_cast<float>(value)})
        << code;
  }
}

TEST(Npy, ReadsEveryVersionAndSpellingOfTheHeader) {
  const std::vector<double> values{1, 2};
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_EQ(read(npy(header("'<f8'", "(2,)"), bytes_of(values), version)), values);
  }
  EXPECT_EQ(read(npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"<f8"})", bytes_of(values))),
            values);
  EXPECT_TRUE(read(npy(header("'<f8'", "(3, 0)", true), "")).empty());
}

TEST(Npy, TurnsFortranOrderIntoC) {
  const Index depth = 31, height = 37, width = 41;  // Several groups of slabs, the last one short.
  std::vector<double> stored;
  for (Index x = 0; x < width; ++x) {
    for (Index y = 0; y < height; ++y) {
      for (Index z = 0; z < depth; ++z) stored.push_back(double((z * height + y) * width + x));
    }
  }
  std::vector<double> expected(stored.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(read(npy(header("'<f8'", "(31, 37, 41)", true), bytes_of(stored))), expected);
}

TEST(Npy, WritesWhatNumPyDoes) {
  const std::vector<double> values{1, 2, 3, 4, 5, 6};
  std::string written;
  write_npy(values, {2, 3}, [&](std::string_view bytes) { written += bytes; });
  EXPECT_EQ(written, npy(header("'<f8'", "(2, 3)") + std::string(58, ' '), bytes_of(values)));
  EXPECT_THROW(write_npy(values, {7}, [](std::string_view) {}), Error);
}

TEST(Npy, RefusesOtherKindsByName) {
  for (const auto& [type, name] :
       std::vector<std::pair<std::string, std::string>>{{"'<c16'", "complex numbers ('<c16')"},
                                                        {"'|b1'", "booleans"},
                                                        {"'|O'", "Python objects"},
                                                        {"'<U3'", "strings"},
                                                        {"'<M8[s]'", "dates"},
                                                        {"'<f16'", "extended-precision"},
                                                        {"''", "unknown type"},
                                                        {"[('x', '<f8')]", "structured"}}) {
    expect_refusal(npy(header(type, "(1,)"), ""), name);
  }
}

TEST(Npy, RefusesDamagedAndAbsurdFiles) {
  const std::string whole = npy(header("'<f8'", "(2,)"), bytes_of({1, 2}));
  for (std::size_t length = 1; length < whole.size(); ++length) {
    expect_refusal(whole.substr(0, length), "cut short");
  }
  expect_refusal("", "empty");
  expect_refusal(whole + whole, "more than one array");
  expect_refusal("PK\3\4....", ".npz");
  expect_refusal("1 2 3\n", "not a NumPy");
  expect_refusal(npy("{}", "", 4), "version 4.0");
  expect_refusal("\x93NUMPY\2\0\xff\xff\xff\xff"s, "the limit is");
  expect_refusal(npy("{'descr': '<f8'}", ""), "lacks 'fortran_order'");
  expect_refusal(npy(header("'<f8'", "(-1,)"), ""), "the length of an axis");
  expect_refusal(npy(header("'<f8'", "(1000000000000,)"), ""), "cut short");
  expect_refusal(npy(header("'<f8'", "(4294967296, 4294967296)"), ""), "too large");
}

TEST(Npy, SaysWhereANumberIsNotFinite) {
  const std::string data = bytes_of({0, NAN, 0, 0, 0, 0});
  expect_refusal(npy(header("'<f8'", "(2, 3)"), data), "element [0, 1] is NaN");
  expect_refusal(npy(header("'<f8'", "(2, 3)", true), data), "element [1, 0] is NaN");
  expect_refusal(npy(header("'>f2'", "(1,)"), "\xfc\0"s), "element [0] is infinite");
  expect_refusal<float>(npy(header("'<f8'", "(1,)"), bytes_of({1e300})), "too large for single");

  std::vector<float> values(5000, 3e38F);
  EXPECT_EQ(find_not_finite(values), values.size());
  values[4321] = -INFINITY;
  EXPECT_EQ(find_not_finite(values), 4321U);
  EXPECT_THROW(require_finite(values, {50, 100}, "the result"), Error);
}

}  // namespace
}  // namespace tessera::io
