// The quick way to read the numbers that nearly all files hold. It refuses all else, which a reader
// then leaves to a careful path that has the error messages.
//
// `next` points into the text of a `TextFile`, whose closing zero stops every loop here. It moves
// past a number that is read; after a refusal it is of no use.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <io/characters.hpp>

namespace tessera::io::decimal {

/// Appends the digits at `next` to `number`, which wraps beyond 19 of them.
inline void append_digits(const char*& next, std::uint64_t& number) {
  for (; is_digit(*next); ++next) number = 10 * number + static_cast<unsigned>(*next - '0');
}

/// The same, quicker for a long run: eight at a time, as in Lemire, "Number parsing at a gigabyte
/// per second" (2021). The first byte is the lowest of a word.
inline void append_many_digits(const char*& next, const char* end, std::uint64_t& number) {
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  for (std::uint64_t word = 0; end - next >= 8; next += 8) {
    std::memcpy(&word, next, sizeof word);
    const std::uint64_t digits = word - '0' * each_byte;
    if (((digits | (word + (0x7f - '9') * each_byte)) & 0x80 * each_byte) != 0) break;
    const std::uint64_t pairs = (10 * digits + (digits >> 8U)) & 0x00ff00ff00ff00ff;
    const std::uint64_t fours = (100 * pairs + (pairs >> 16U)) & 0x0000ffff0000ffff;
    number = 100'000'000 * number + ((10'000 * fours + (fours >> 32U)) & 0xffffffff);
  }
  append_digits(next, number);
}

/// Up to 18 digits, with no sign.
inline bool read_whole(const char*& next, std::int64_t& number) {
  const char* const first = next;
  std::uint64_t digits = 0;
  append_digits(next, digits);
  number = static_cast<std::int64_t>(digits);
  return next != first && next - first <= 18;
}

/// A finite number that starts with a digit, or with a minus sign and a digit. It is rounded
/// correctly: digits and a power of ten that a double holds exactly take one operation (Clinger,
/// 1990), and the library does the others.
inline bool read_real(const char*& next, const char* end, double& number) {
  static constexpr std::array powers{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                     1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                     1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  static constexpr std::array signs{1.0, -1.0};  // A branch on the sign would often miss.
  const char* const first = next;
  const int minus = *first == '-' ? 1 : 0;
  next += minus;
  if (!is_digit(*next)) return false;
  std::uint64_t digits = 0;
  append_digits(next, digits);
  std::int64_t exponent = 0;
  if (*next == '.') {
    const char* const fraction = ++next;
    append_many_digits(next, end, digits);
    exponent = fraction - next;
  }
  const bool exact = next - first <= 19 && digits <= std::uint64_t{1} << 53U;
  if (*next == 'e' || *next == 'E') {
    const char sign = *++next;
    if (sign == '-' || sign == '+') ++next;
    std::int64_t written = 0;
    if (!read_whole(next, written)) return false;
    exponent += sign == '-' ? -written : written;
  }
  if (!exact || exponent <= -std::ssize(powers) || exponent >= std::ssize(powers))
    return std::from_chars(first, next, number).ec == std::errc{};
  number = signs[minus] * static_cast<double>(static_cast<std::int64_t>(digits));
  number = exponent < 0 ? number / powers[-exponent] : number * powers[exponent];
  return true;
}

}  // namespace tessera::io::decimal
