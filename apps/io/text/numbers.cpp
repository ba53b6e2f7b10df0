#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <io/characters.hpp>
#include <io/decimal.hpp>
#include <io/numbers.hpp>

namespace tessera::io {

bool Numbers::at_end() {
  while (next_ != end_ && is_space(*next_)) ++next_;
  return next_ == end_;
}

std::string Numbers::quoted_word() const {
  return excerpt({word_, std::find_if(word_, end_, is_space)});
}

/// Takes the next word, if `read` knows all of it.
bool Numbers::parse_quickly(const auto& read) {
  const char* word = next_;
  while (word != end_ && is_space(*word)) ++word;
  const char* stop = word;
  if (word == end_ || !read(stop) || (stop != end_ && (stop > end_ || !is_space(*stop))))
    return false;
  word_ = word;
  next_ = stop;
  return true;
}

template <class Number>
bool Numbers::parse(Number& number, std::string_view what) {
  if (at_end()) fail(fmt::format("{} is missing", what));
  word_ = next_;
  const bool plus = *word_ == '+' && word_[1] != '-';
  const auto [stop, error] = std::from_chars(word_ + (plus ? 1 : 0), end_, number);
  next_ = stop;
  return error == std::errc{} && (stop == end_ || is_space(*stop));
}

std::int64_t Numbers::integer(std::string_view what, std::int64_t least, std::int64_t most) {
  std::int64_t number = 0;
  const auto whole = [&](const char*& next) { return decimal::read_whole(next, number); };
  if ((parse_quickly(whole) || parse(number, what)) && number >= least && number <= most)
    return number;
  fail(fmt::format("{} must be a whole number from {} to {}, not {}", what, least, most,
                   quoted_word()));
}

template <class Real>
Real Numbers::real(std::string_view what) {
  double number = 0;  // A number too small for a float is then 0, and no error.
  const auto real = [&](const char*& next) { return decimal::read_real(next, end_, number); };
  if ((parse_quickly(real) || parse(number, what)) && std::isfinite(static_cast<Real>(number)))
    return static_cast<Real>(number);
  fail(fmt::format("{} must be a finite number, not {}", what, quoted_word()));
}
template float Numbers::real(std::string_view);
template double Numbers::real(std::string_view);

void Numbers::expect_room(double count, std::string_view what) const {
  if (2 * count - 1 <= static_cast<double>(end_ - next_)) return;
  fail(fmt::format("{} would be {:.0f} numbers, but only {} bytes follow", what, count,
                   end_ - next_));
}

void Numbers::finish(std::string_view after) {
  if (at_end()) return;
  word_ = next_;
  fail(fmt::format("{} follows {}", quoted_word(), after));
}

}  // namespace tessera::io
