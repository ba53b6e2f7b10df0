// What a checkpoint holds, and where. docs/library/checkpoints.md describes the format in full.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tessera/checkpoint.hpp>
#include <vector>

namespace tessera::detail::checkpoint {

inline constexpr std::uint64_t version = 1;
/// Every file begins so. As in PNG, the odd bytes show one that was passed through a tool for text.
inline constexpr std::string_view magic{"\x89TESSERA-CKP\r\n\x1a\n"};

using Problem = decltype(CheckpointOptions::problem);

/// One named piece of data.
struct Item {
  std::string name;
  std::string type;             ///< "grid of float64"
  std::uint64_t element_bytes;  ///< 0 if its elements are packed.
  Index3 size;

  friend bool operator==(const Item&, const Item&) = default;
};

/// A box of an item, with x fastest, in the file of one rank.
struct Chunk {
  std::uint64_t item = 0;
  Box box{};
  std::uint64_t rank = 0;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  ///< 0 stands for all zeros.
  std::uint64_t checksum = 0;
};

struct Manifest {
  Index step = 0;
  Problem problem{};
  std::vector<Item> items{};
  std::vector<Chunk> chunks{};
};

std::uint64_t checksum(std::string_view bytes);

/// Appends a number or a text as the format stores it.
void put(std::string& bytes, std::uint64_t number);
void put(std::string& bytes, std::string_view text);

/// Takes them off again.
class Decoder {
 public:
  /// `path` is for messages.
  Decoder(std::string_view bytes, std::string_view path) : rest_(bytes), path_(path) {}

  /// Throws if it is above `most`.
  std::uint64_t number(std::uint64_t most = UINT64_MAX);
  std::string_view text();
  /// A number of things that follow.
  std::size_t count() { return number(rest_.size() / sizeof(std::uint64_t)); }
  void require(bool condition) const;
  void require_end() const { require(rest_.empty()); }

 private:
  std::string_view rest_;
  std::string_view path_;
};

std::string encode(const Manifest& manifest);
/// Every chunk of the result lies within its item, and has the right length.
Manifest decode(std::string_view bytes, const std::string& path);

[[noreturn]] void damaged(std::string_view path, std::string_view how);

/// How two problems differ, as in "its dt is 0.1, not 0.2". Empty if they do not.
std::string difference(const Problem& saved, const Problem& wanted);

}  // namespace tessera::detail::checkpoint
