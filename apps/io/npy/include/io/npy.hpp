// NumPy's .npy files: one array of numbers, behind a header that gives its type, order and shape.
// `T` is `float` or `double` throughout. In memory an array is in C order: the last index is
// fastest.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tessera/geometry.hpp>
#include <vector>

namespace tessera::io {

/// The length of each axis, slowest first, as NumPy has it: (height, width).
using Shape = std::vector<Index>;

/// "(3, 4)", "(3,)", "()".
std::string format_shape(const Shape& shape);

/// What a header says.
struct NpyHeader {
  enum class Kind { floating, signed_integer, unsigned_integer };

  Kind kind = Kind::floating;
  int element_bytes = 8;
  bool swapped = false;  ///< Its byte order is not this machine's.
  bool fortran_order = false;
  Shape shape;
};

/// An open file whose header has been read. Every fault is an `Error` that starts with the path.
class NpyFile {
 public:
  /// Opens a file or a pipe. Refuses what is not an array of floats or integers, and a file whose
  /// length does not fit its header, so the shape is safe to allocate for.
  explicit NpyFile(std::string path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Shape& shape() const { return header_.shape; }
  /// The number of elements. It may be 0.
  [[nodiscard]] Index size() const { return size_; }

  /// Reads all `size()` elements, once, converted to `T` and to C order. Refuses a NaN, an infinity
  /// and a number too large for `T`, and says where it is.
  template <class T>
  void read(std::span<T> values);

  template <class T>
  [[nodiscard]] std::vector<T> read() {
    std::vector<T> values(static_cast<std::size_t>(size_));
    read(std::span{values});
    return values;
  }

  /// Throws `Error("path: cause")`, as for a shape that the caller cannot use.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::size_t take(void* bytes, std::size_t count);
  void read_header();
  void check_length();
  template <class T>
  void read_next(std::span<T> values, Index first);

  std::string name_;
  std::unique_ptr<std::FILE, Close> file_;
  NpyHeader header_;
  Index size_ = 1;
};

/// Whether this is a regular file that starts as .npy does, or any file whose name ends in .npy or
/// .npz. It takes nothing from a pipe.
bool is_npy(const std::string& path);

/// Takes the next piece of a file. `kit::Write` is one.
using WriteBytes = std::function<void(std::string_view bytes)>;

/// Writes what `numpy.save` would, in pieces of a few megabytes.
void write_npy(std::span<const double> values, const Shape& shape, const WriteBytes& write);
void write_npy(std::span<const float> values, const Shape& shape, const WriteBytes& write);

/// The bytes before the elements, for a writer that has those in several pieces.
template <class T>
std::string npy_header(const Shape& shape);

/// The position of the first NaN or infinity, or `values.size()`. It runs at the speed of memory.
std::size_t find_not_finite(std::span<const double> values);
std::size_t find_not_finite(std::span<const float> values);

/// Throws `Error("what: element [2, 5] is NaN")` for the first NaN or infinity, if there is one.
void require_finite(std::span<const double> values, const Shape& shape, std::string_view what);
void require_finite(std::span<const float> values, const Shape& shape, std::string_view what);

}  // namespace tessera::io
