// Finds a NaN or an infinity, and says where it is.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <tessera/error.hpp>
#include <type_traits>

#include "parts.hpp"

namespace tessera::io {
namespace {

template <class T>
std::size_t find(std::span<const T> values) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr auto exponent = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  constexpr auto one_more = std::bit_cast<Bits>(std::numeric_limits<T>::min());
  constexpr std::size_t block = 1024;
  for (std::size_t at = 0; at < values.size(); at += block) {
    const auto piece = values.subspan(at, std::min(block, values.size() - at));
    // Only an exponent of all ones carries into the sign bit. This form vectorises.
    Bits carries = 0;
    for (const T value : piece) carries |= (std::bit_cast<Bits>(value) & exponent) + one_more;
    if ((carries >> (8 * sizeof(T) - 1)) == 0) continue;
    while (std::isfinite(values[at])) ++at;
    return at;
  }
  return values.size();
}

template <class T>
void require(std::span<const T> values, const Shape& shape, std::string_view what) {
  const std::size_t bad = find(values);
  if (bad == values.size()) return;
  throw Error(std::string(what) + ": " + name_element(static_cast<Index>(bad), shape, false) +
              (std::isnan(values[bad]) ? " is NaN" : " is infinite"));
}

}  // namespace

std::string name_element(Index position, const Shape& shape, bool fortran_order) {
  Shape index(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = fortran_order ? i : shape.size() - 1 - i;
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  std::string text;
  for (const Index along : index) text += (text.empty() ? "" : ", ") + std::to_string(along);
  return "element [" + text + "]";
}

std::size_t find_not_finite(std::span<const double> values) { return find(values); }
std::size_t find_not_finite(std::span<const float> values) { return find(values); }

void require_finite(std::span<const double> values, const Shape& shape, std::string_view what) {
  require(values, shape, what);
}

void require_finite(std::span<const float> values, const Shape& shape, std::string_view what) {
  require(values, shape, what);
}

}  // namespace tessera::io
