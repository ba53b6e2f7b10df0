#include "trace_format.hpp"

#include <algorithm>
#include <cstring>

namespace tessera::detail::trace_format {

std::uint64_t checksum(std::span<const char> bytes) noexcept {
  constexpr std::uint64_t modulus = 0xffffffff;
  // Words are summed in columns, which the compiler turns into vector instructions.
  constexpr std::size_t columns = 8;
  using Row = std::array<std::uint32_t, columns>;
  // Few enough that no sum overflows before it is reduced.
  constexpr std::size_t most_rows = 4096;

  std::uint64_t low = 0;
  std::uint64_t high = 0;
  while (bytes.size() >= sizeof(Row)) {
    const std::size_t rows = std::min(bytes.size() / sizeof(Row), most_rows);
    std::array<std::uint64_t, columns> sums{};
    std::array<std::uint64_t, columns> sums_of_sums{};
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t i = 0; i < columns; ++i) {
        std::uint32_t word = 0;
        std::memcpy(&word, bytes.data() + (row * columns + i) * sizeof word, sizeof word);
        sums[i] += word;
        sums_of_sums[i] += sums[i];
      }
    }
    high += low * rows * columns;
    for (std::size_t i = 0; i < columns; ++i) {
      low += sums[i];
      high += columns * sums_of_sums[i] - i * sums[i];
    }
    low %= modulus;
    high %= modulus;
    bytes = bytes.subspan(rows * sizeof(Row));
  }
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint32_t)) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    low += word;
    high += low;
  }
  return (high % modulus) << 32U | low % modulus;
}

std::uint64_t checksum(const BlockHeader& header) noexcept {
  const auto bytes = std::bit_cast<std::array<char, sizeof header>>(header);
  return checksum(std::span(bytes).first(offsetof(BlockHeader, header_checksum)));
}

void seal(BlockHeader header, std::span<char> block) noexcept {
  header.bytes = static_cast<std::uint32_t>(block.size() - sizeof header);
  header.contents_checksum = checksum(block.subspan(sizeof header));
  header.header_checksum = checksum(header);
  std::memcpy(block.data(), &header, sizeof header);
}

}  // namespace tessera::detail::trace_format
