// The module's entry point, which `view` in <viewer/view.hpp> calls.
#include <cstring>
#include <image/image.hpp>

#include "viewer.hpp"

namespace tessera::viewer {
namespace {

std::string png_of(const Bitmap& bitmap) {
  visual::Image image(bitmap.width, bitmap.height, visual::Image::Channels::rgb);
  const ImU32* pixel = bitmap.pixels.data();
  for (int y = 0; y < bitmap.height; ++y) {
    for (int x = 0; x < bitmap.width; ++x) std::memcpy(&image.row(y)[3 * x], pixel++, 3);
  }
  return image.png();
}

void run(const ViewOptions& options) try {
  Viewer viewer(options);
  if (options.png.empty()) {
    while (viewer.frame()) {
    }
    return;
  }
  viewer.settle();
  const std::string png = png_of(viewer.window().pixels());
  AtomicFile file(options.png);
  file.write(png);
  file.commit();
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
