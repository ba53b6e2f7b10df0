#include <fmt/format.h>
#include <stb_image_write.h>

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
  std::string file;
  const auto append = [](void* to, void* bytes, int count) {
    static_cast<std::string*>(to)->append(static_cast<char*>(bytes), count);
  };
  if (stbi_write_png_to_func(append, &file, width_, height_, channels_, bytes_.data(), 0) == 0) {
    throw Error(fmt::format("no memory to encode a picture of {} by {} pixels", width_, height_));
  }
  return file;
}

}  // namespace tessera::visual
