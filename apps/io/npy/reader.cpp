#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <io/cannot_read.hpp>
#include <system_error>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

#include "parts.hpp"

namespace tessera::io {
namespace {

// A piece is read, converted and checked while it is in cache.
constexpr std::size_t elements_a_piece = std::size_t{1} << 14U;
// An array of plain numbers needs a few hundred bytes.
constexpr std::size_t longest_header = std::size_t{1} << 20U;

/// IEEE binary16.
struct Half {
  std::uint16_t bits;

  explicit operator float() const {
    const int exponent = (bits >> 10U) & 31;
    const auto fraction = static_cast<float>(bits & 1023U);
    float size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return (bits >> 15U) != 0 ? -size : size;
  }
  explicit operator double() const { return static_cast<float>(*this); }
};

template <class Stored, class T>
void convert_from(const char* bytes, std::span<T> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, bytes + i * sizeof stored, sizeof stored);
    values[i] = static_cast<T>(stored);
  }
}

template <class T>
void convert(const NpyHeader& header, const char* bytes, std::span<T> values) {
  // By kind, then by the logarithm of the size. No float has one byte.
  constexpr std::array<std::array<void (*)(const char*, std::span<T>), 4>, 3> converters{{
      {nullptr, convert_from<Half>, convert_from<float>, convert_from<double>},
      {convert_from<std::int8_t>, convert_from<std::int16_t>, convert_from<std::int32_t>,
       convert_from<std::int64_t>},
      {convert_from<std::uint8_t>, convert_from<std::uint16_t>, convert_from<std::uint32_t>,
       convert_from<std::uint64_t>},
  }};
  const int width = std::countr_zero(static_cast<unsigned>(header.element_bytes));
  converters[static_cast<std::size_t>(header.kind)][width](bytes, values);
}

template <class Word>
void swap_each(std::span<char> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, &bytes[at], sizeof word);
    word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof word));
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

void swap_bytes(std::span<char> bytes, int element_bytes) {
  if (element_bytes == 2) swap_each<std::uint16_t>(bytes);
  if (element_bytes == 4) swap_each<std::uint32_t>(bytes);
  if (element_bytes == 8) swap_each<std::uint64_t>(bytes);
}

/// A Fortran-ordered array is a slab for each value of its last index. This puts `count` slabs into
/// C order, where `out` has the first one's first element.
template <class T>
void transpose_slabs(const T* slabs, Index slab_size, Index count, const Shape& shape, T* out) {
  const std::size_t axes = shape.size() - 1;
  Shape stride(axes, shape.back());
  for (std::size_t axis = axes - 1; axis-- > 0;) stride[axis] = stride[axis + 1] * shape[axis + 1];
  Shape index(axes, 0);
  Index offset = 0;
  for (Index from = 0; from < slab_size; ++from) {
    for (Index slab = 0; slab < count; ++slab) out[offset + slab] = slabs[slab * slab_size + from];
    for (std::size_t axis = 0; axis < axes; ++axis) {
      offset += stride[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= stride[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

NpyFile::NpyFile(std::string path)
    : name_(std::move(path)), file_(std::fopen(name_.c_str(), "rb")) {
  if (!file_) cannot_read(name_);
  read_header();
  check_length();
}

void NpyFile::fail(std::string_view cause) const {
  throw Error(fmt::format("{}: {}", name_, cause));
}

std::size_t NpyFile::take(void* bytes, std::size_t count) {
  const std::size_t got = std::fread(bytes, 1, count, file_.get());
  if (std::ferror(file_.get()) != 0) cannot_read(name_);
  return got;
}

void NpyFile::read_header() {
  const auto take_all = [&](void* bytes, std::size_t count) {
    if (take(bytes, count) < count) fail("the file is cut short inside its header");
  };
  std::string text(npy_magic.size(), '\0');
  text.resize(take(text.data(), text.size()));
  if (text.empty()) fail("the file is empty");
  if (text.starts_with("PK"))
    fail("this is a zip archive, as .npz is; save one array with numpy.save");
  if (text.starts_with("\x1f\x8b")) fail("this is compressed with gzip; unpack it first");
  if (!npy_magic.starts_with(text))
    fail("this is not a NumPy .npy file, which starts with \\x93NUMPY");

  std::array<unsigned char, 2> version{};
  take_all(version.data(), version.size());
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail(fmt::format("its format is version {}.{}; 1.0, 2.0 and 3.0 are known", +version[0],
                     +version[1]));
  }
  std::array<unsigned char, 4> digits{};
  take_all(digits.data(), version[0] == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) length |= std::size_t{digits[i]} << (8 * i);
  if (length > longest_header) {
    fail(fmt::format("its header claims {} bytes; the limit is {}", length, longest_header));
  }
  text.resize(length);
  take_all(text.data(), length);
  header_ = parse_npy_header(text, *this);
}

void NpyFile::check_length() {
  // Counted as if no axis were empty, so that any product of a caller's fits an Index too.
  Index bytes = header_.element_bytes;
  for (const Index length : shape()) {
    if (__builtin_mul_overflow(bytes, std::max<Index>(length, 1), &bytes)) {
      fail(fmt::format("its shape {} is too large for any machine", format_shape(shape())));
    }
    size_ *= length;
  }
  bytes = size_ * header_.element_bytes;
  std::error_code is_a_pipe;
  const auto file_size = static_cast<Index>(std::filesystem::file_size(name_, is_a_pipe));
  const Index present = is_a_pipe ? bytes : file_size - std::ftell(file_.get());
  if (present != bytes) {
    fail(fmt::format("the file {}: shape {} needs {} bytes after the header, and there are {}",
                     present < bytes ? "is cut short" : "holds more than one array",
                     format_shape(shape()), bytes, present));
  }
  require_memory(static_cast<double>(size_) * sizeof(float), "reading " + name_);
}

/// Reads the elements that come next in the file, of which `first` have gone before.
template <class T>
void NpyFile::read_next(std::span<T> values, Index first) {
  const auto width = static_cast<std::size_t>(header_.element_bytes);
  const bool floating = header_.kind == NpyHeader::Kind::floating;
  const bool same_type = floating && width == sizeof(T);
  std::vector<char> stored(same_type ? 0 : std::min(elements_a_piece, values.size()) * width);
  for (std::size_t at = 0; at < values.size(); at += elements_a_piece) {
    const std::span<T> piece = values.subspan(at, std::min(elements_a_piece, values.size() - at));
    const std::span bytes(same_type ? reinterpret_cast<char*>(piece.data()) : stored.data(),
                          piece.size() * width);
    if (take(bytes.data(), bytes.size()) < bytes.size()) {
      fail(fmt::format("the file is cut short: it lacks elements of shape {}",
                       format_shape(shape())));
    }
    if (header_.swapped) swap_bytes(bytes, header_.element_bytes);
    if (!same_type) convert(header_, bytes.data(), piece);
    const std::size_t bad = floating ? find_not_finite(piece) : piece.size();
    if (bad == piece.size()) continue;
    double value = 0;
    convert(header_, &bytes[bad * width], std::span(&value, 1));
    fail(fmt::format(
        "{} is {}",
        name_element(first + static_cast<Index>(at + bad), shape(), header_.fortran_order),
        std::isnan(value)   ? "NaN"
        : std::isinf(value) ? "infinite"
                            : fmt::format("{}, too large for single precision", value)));
  }
}

template <class T>
void NpyFile::read(std::span<T> values) {
  if (std::ssize(values) != size_) {
    fail(fmt::format("it has {} elements, and {} were asked for", size_, values.size()));
  }
  if (!header_.fortran_order || shape().size() < 2 || size_ == 0) return read_next(values, 0);
  const Index slab_count = shape().back();
  const Index slab_size = size_ / slab_count;
  // Sixteen slabs at a time fill whole cache lines of the result.
  const Index together = std::min(slab_count, std::max<Index>(16, elements_a_piece / slab_size));
  require_memory(static_cast<double>(size_ + together * slab_size) * sizeof(T), "reading " + name_);
  std::vector<T> slabs(static_cast<std::size_t>(together * slab_size));
  for (Index slab = 0; slab < slab_count; slab += together) {
    const Index count = std::min(together, slab_count - slab);
    read_next(std::span{slabs}.first(static_cast<std::size_t>(count * slab_size)),
              slab * slab_size);
    transpose_slabs(slabs.data(), slab_size, count, shape(), values.data() + slab);
  }
}

template void NpyFile::read(std::span<float>);
template void NpyFile::read(std::span<double>);

bool is_npy(const std::string& path) {
  if (path.ends_with(".npy") || path.ends_with(".npz")) return true;
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::string start(npy_magic.size(), '\0');
  if (std::FILE* file = std::fopen(path.c_str(), "rb")) {
    start.resize(std::fread(start.data(), 1, start.size(), file));
    std::fclose(file);
  }
  return start == npy_magic;
}

}  // namespace tessera::io
