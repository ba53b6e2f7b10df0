// A picture in memory, and its PNG form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tessera::visual {

/// Rows from the top down, with one byte for each channel of each pixel.
class Image {
 public:
  enum class Channels { grey = 1, rgb = 3, rgba = 4 };
  /// Decoders count bytes in an `int`. Scale larger subjects down.
  static constexpr std::int64_t most_bytes = std::int64_t{1} << 29U;

  /// Starts black. Throws an `Error` if a side is not positive or there are too many pixels.
  Image(std::int64_t width, std::int64_t height, Channels channels);

  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] int channels() const { return channels_; }
  [[nodiscard]] const std::vector<std::uint8_t>& bytes() const { return bytes_; }
  [[nodiscard]] std::span<std::uint8_t> row(std::int64_t y) {
    return std::span(bytes_).subspan(static_cast<std::size_t>(y) * row_bytes(), row_bytes());
  }

  /// The bytes of a PNG file.
  [[nodiscard]] std::string png() const;

 private:
  [[nodiscard]] std::size_t row_bytes() const {
    return static_cast<std::size_t>(width_) * static_cast<std::size_t>(channels_);
  }

  int width_;
  int height_;
  int channels_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace tessera::visual
