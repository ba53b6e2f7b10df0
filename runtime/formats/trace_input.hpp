// The lower half of the trace reader: the file, its blocks and their numbers. Nothing in the file
// is trusted. Errors give the cause alone, and `Trace` adds the path.
#pragma once

#include <bit>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace_format.hpp"

namespace tessera::detail::trace_format {

[[noreturn]] void damaged(std::string_view cause);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

struct InputBlock {
  BlockHeader header;
  std::uint64_t offset;  ///< Of the header.
};

/// Reads the fields of one block, as `Encoder` wrote them.
class Decoder {
 public:
  /// `longest_number` bytes past the end of `contents` must be readable.
  Decoder(std::span<const char> contents, std::uint64_t offset)
      : at_(contents.data()), end_(contents.data() + contents.size()), offset_(offset) {}

  std::uint64_t number() {
    std::uint64_t word = 0;
    std::memcpy(&word, at_, sizeof word);
    if ((word & 0xffU) != 0) [[likely]] {
      const int bytes = std::countr_zero(word) + 1;
      word = word << (64 - 8 * bytes) >> (64 - 7 * bytes);
      at_ += bytes;
    } else {
      std::memcpy(&word, at_ + 1, sizeof word);
      at_ += longest_number;
    }
    require(at_ <= end_, "ends within a record");
    return word;
  }
  std::int64_t integer() { return static_cast<std::int64_t>(unzigzag(number())); }
  /// An integer from `low` up to, but not including, `limit`.
  int bounded(std::int64_t low, std::int64_t limit, const char* otherwise) {
    const std::int64_t value = integer();
    require(value >= low && value < limit, otherwise);
    return static_cast<int>(value);
  }
  int any_int() { return bounded(INT32_MIN, INT32_MAX + 1LL, "holds a number out of range"); }
  double real() { return std::bit_cast<double>(number()); }
  std::uint64_t change(std::uint64_t& previous) { return previous += unzigzag(number()); }
  std::string_view text() {
    const std::uint64_t size = number();
    require(size <= static_cast<std::uint64_t>(end_ - at_), "ends within a text");
    at_ += size;
    return {at_ - size, size};
  }

  /// `otherwise` continues the sentence "the block at byte N ...".
  void require(bool condition, const char* otherwise) const {
    if (!condition) [[unlikely]] {
      fail(offset_, otherwise);
    }
  }
  [[noreturn]] static void fail(std::uint64_t offset, const char* what);

 private:
  const char* at_;
  const char* end_;
  std::uint64_t offset_;
};

class InputFile {
 public:
  /// Checks the file's header and those of its blocks.
  explicit InputFile(const std::string& path);

  /// The whole ones.
  [[nodiscard]] const std::vector<InputBlock>& blocks() const { return blocks_; }
  /// Reads a block into `buffer` and checks it. Threads may do so at the same time.
  Decoder open(const InputBlock& block, std::vector<char>& buffer) const;

 private:
  /// Returns how many bytes there were.
  std::size_t read(std::uint64_t offset, void* to, std::size_t bytes) const;
  void check_file_header() const;

  OpenFile file_;
  std::vector<InputBlock> blocks_;
};

}  // namespace tessera::detail::trace_format
