#include <bit>
#include <functional>
#include <numeric>
#include <tessera/error.hpp>

#include "parts.hpp"

namespace tessera::io {
namespace {

constexpr std::size_t bytes_a_write = std::size_t{1} << 22U;
constexpr std::size_t alignment = 64;
// NumPy leaves room for the first axis to grow to this many digits, so that a file can be extended.
constexpr std::size_t room_for_digits = 21;

template <class T>
void write_array(std::span<const T> values, const Shape& shape, const WriteBytes& write) {
  if (std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies{}) !=
      std::ssize(values)) {
    throw Error(std::to_string(values.size()) + " elements do not have the shape " +
                format_shape(shape));
  }
  write(npy_header<T>(shape));
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  for (std::size_t at = 0; at < bytes.size(); at += bytes_a_write) {
    write(bytes.substr(at, bytes_a_write));
  }
}

}  // namespace

std::string format_shape(const Shape& shape) {
  std::string text = "(";
  for (const Index length : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(length);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

template <class T>
std::string npy_header(const Shape& shape) {
  std::string text = "{'descr': '";
  text += std::endian::native == std::endian::little ? "<f" : ">f";
  text += std::to_string(sizeof(T)) + "', 'fortran_order': False, 'shape': ";
  text += format_shape(shape) + ", }";
  if (!shape.empty()) text.append(room_for_digits - std::to_string(shape[0]).size(), ' ');
  const std::size_t before = npy_magic.size() + 4;  // The version, 1.0, and the text's length.
  text.append(alignment - (before + text.size() + 1) % alignment, ' ');
  text += '\n';
  const std::string numbers{1, 0, static_cast<char>(text.size()),
                            static_cast<char>(text.size() >> 8U)};
  return std::string(npy_magic) + numbers + text;
}

template std::string npy_header<float>(const Shape&);
template std::string npy_header<double>(const Shape&);

void write_npy(std::span<const double> values, const Shape& shape, const WriteBytes& write) {
  write_array(values, shape, write);
}

void write_npy(std::span<const float> values, const Shape& shape, const WriteBytes& write) {
  write_array(values, shape, write);
}

}  // namespace tessera::io
