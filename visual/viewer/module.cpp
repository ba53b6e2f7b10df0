// The module's entry point, which `view` in <viewer/view.hpp> calls.
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <image/image.hpp>

#include "viewer.hpp"

namespace tessera::viewer {
namespace {

void write_png(const Bitmap& bitmap, const std::string& path) {
  visual::Image image(bitmap.width, bitmap.height, visual::Image::Channels::rgb);
  const ImU32* pixel = bitmap.pixels.data();
  for (int y = 0; y < bitmap.height; ++y) {
    for (int x = 0; x < bitmap.width; ++x) std::memcpy(&image.row(y)[3 * x], pixel++, 3);
  }
  const std::string bytes = image.png();
  std::FILE* file = std::fopen(path.c_str(), "wb");
  bool written =
      file != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (file != nullptr && std::fclose(file) != 0) written = false;
  if (!written) throw Error("cannot write '" + path + "': " + std::strerror(errno));
}

void run(const ViewOptions& options) try {
  Viewer viewer(options);
  if (options.png.empty()) {
    while (viewer.frame()) {
    }
    return;
  }
  viewer.settle();
  write_png(viewer.window().pixels(), options.png);
} catch (const NoDisplay& error) {
  throw Error(std::string("there is no display to open a window on (") + error.what() +
              "). Without one, `tessera view TRACE --png FILE` draws the same window into a file, "
              "and `tessera report TRACE --html FILE` writes an HTML page with the plots");
}

}  // namespace
}  // namespace tessera::viewer

extern "C" void tessera_view(const tessera::viewer::ViewOptions& options) {
  tessera::viewer::run(options);
}
