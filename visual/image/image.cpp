#include <fmt/format.h>
#include <png.h>

#include <array>
#include <image/image.hpp>
#include <tessera/error.hpp>

namespace tessera::visual {

Image::Image(std::int64_t width, std::int64_t height, Channels channels)
    : width_(static_cast<int>(width)),
      height_(static_cast<int>(height)),
      channels_(static_cast<int>(channels)) {
  const std::int64_t most_pixels = most_bytes / channels_;
  if (width < 1 || height < 1 || width > most_pixels / height) {
    throw Error(fmt::format("cannot make a picture of {} by {} pixels: it takes 1 to {} in all",
                            width, height, most_pixels));
  }
  bytes_.resize(row_bytes() * static_cast<std::size_t>(height_));
}

std::string Image::png() const {
  struct Encoder {
    ~Encoder() { png_destroy_write_struct(&png, &info); }

    png_structp png = png_create_write_struct(
        PNG_LIBPNG_VER_STRING, nullptr,
        [](png_structp, const char* cause) {
          throw Error(fmt::format("cannot encode a picture: {}", cause));
        },
        nullptr);
    png_infop info = png_create_info_struct(png);
  } encoder;
  if (encoder.info == nullptr) throw std::bad_alloc();

  std::string file;
  const auto append = [](png_structp png, png_bytep bytes, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), count);
  };
  png_set_write_fn(encoder.png, &file, append, [](png_structp) {});
  png_set_user_limits(encoder.png, width_, height_);
  // The defaults take four times as long, and make files a third smaller.
  png_set_filter(encoder.png, 0, PNG_FILTER_NONE);
  png_set_compression_level(encoder.png, 3);
  constexpr std::array colours{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                               PNG_COLOR_TYPE_RGBA};
  png_set_IHDR(encoder.png, encoder.info, width_, height_, 8, colours.at(channels_ - 1),
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(encoder.png, encoder.info);
  for (int y = 0; y < height_; ++y) png_write_row(encoder.png, &bytes_[y * row_bytes()]);
  png_write_end(encoder.png, nullptr);
  return file;
}

}  // namespace tessera::visual
