#include <algorithm>
#include <cmath>
#include <field/picture.hpp>
#include <plot/palette.hpp>

namespace tessera::field {

visual::Image picture(const kit::Window& window, Index width, Index height, const ValueAt& value) {
  visual::Image image = window.blank(visual::Image::Channels::rgb);
  const Index scale = window.scale;
  const auto for_each_pixel = [&](const auto& visit) {
    for (Index row = 0; row < image.height(); ++row) {
      for (Index col = 0; col < image.width(); ++col) {
        const Index left = window.region.left + col * scale;
        const Index top = window.region.top + row * scale;
        if (left + scale <= 0 || left >= width || top + scale <= 0 || top >= height) continue;
        const double shown = value(std::clamp<Index>(left + scale / 2, 0, width - 1),
                                   std::clamp<Index>(top + scale / 2, 0, height - 1));
        // Halved, so that a difference of two cannot overflow.
        if (std::isfinite(shown)) visit(&image.row(row)[3 * col], shown / 2);
      }
    }
  };

  double least = HUGE_VAL;
  double greatest = -HUGE_VAL;
  for_each_pixel([&](std::uint8_t* /*pixel*/, double shown) {
    least = std::min(least, shown);
    greatest = std::max(greatest, shown);
  });
  for_each_pixel([&](std::uint8_t* pixel, double shown) {
    const plot::Colour colour =
        plot::ramp(greatest > least ? (shown - least) / (greatest - least) : 0);
    pixel[0] = colour.red;
    pixel[1] = colour.green;
    pixel[2] = colour.blue;
  });
  return image;
}

}  // namespace tessera::field
