#include <algorithm>
#include <arrays/picture.hpp>
#include <cmath>
#include <plot/palette.hpp>

namespace tessera::arrays {
namespace {

plot::Colour colour_of(double value, double least, double greatest, Scale scale) {
  if (scale == Scale::range) {
    return plot::ramp(greatest > least ? (value - least) / (greatest - least) : 0.5);
  }
  // The root keeps a wave visible as it spreads.
  const double largest = std::max(-least, greatest);
  return plot::mix(plot::dark.background, plot::dark.category(value < 0 ? 4 : 1),
                   largest > 0 ? std::sqrt(std::abs(value) / largest) : 0);
}

}  // namespace

visual::Image picture(const kit::Window& window, Index width, Index height, const ValueAt& value,
                      Scale scale) {
  visual::Image image = window.blank(visual::Image::Channels::rgb);
  const Index side = window.scale;
  const auto for_each_pixel = [&](const auto& visit) {
    for (Index row = 0; row < image.height(); ++row) {
      for (Index col = 0; col < image.width(); ++col) {
        const Index left = window.region.left + col * side;
        const Index top = window.region.top + row * side;
        if (left + side <= 0 || left >= width || top + side <= 0 || top >= height) continue;
        const double shown = value(std::clamp<Index>(left + side / 2, 0, width - 1),
                                   std::clamp<Index>(top + side / 2, 0, height - 1));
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
    const plot::Colour colour = colour_of(shown, least, greatest, scale);
    pixel[0] = colour.red;
    pixel[1] = colour.green;
    pixel[2] = colour.blue;
  });
  return image;
}

}  // namespace tessera::arrays
