#include "window/tile_canvas.hpp"

#include <array>
#include <cmath>

namespace tessera::viewer {
namespace {

/// The picture's pixels that fall in one pixel of the bitmap. A mean of squares adds up their
/// light, which keeps thin bright lines in sight.
ImU32 sample(const Trace::Picture& picture, const Bitmap& bitmap, int x, int y) {
  const int left = x * picture.width / bitmap.width;
  const int top = y * picture.height / bitmap.height;
  const int right = std::max((x + 1) * picture.width / bitmap.width, left + 1);
  const int bottom = std::max((y + 1) * picture.height / bitmap.height, top + 1);
  std::array<double, 3> sums{};
  for (std::ptrdiff_t row = top; row < bottom; ++row) {
    for (int column = left; column < right; ++column) {
      const auto* pixel = &picture.pixels[(row * picture.width + column) * picture.channels];
      for (int i = 0; i < 3; ++i) {
        const int value = pixel[picture.channels == 1 ? 0 : i];
        sums[i] += value * value;
      }
    }
  }
  const int count = (right - left) * (bottom - top);
  for (double& sum : sums) sum = std::sqrt(sum / count);
  return IM_COL32(sums[0], sums[1], sums[2], 255);
}

double brightness(ImU32 pixel) {
  return ((pixel & 255U) + (pixel >> 8U & 255U) + (pixel >> 16U & 255U)) / 3.0;
}

}  // namespace

TileCanvas::TileCanvas(double width, double height, Rect place)
    : scale_(std::max(std::min(place.width() / width, place.height() / height), 1e-12)) {
  const float across = std::max(std::round(static_cast<float>(width * scale_)), 1.0F);
  const float down = std::max(std::round(static_cast<float>(height * scale_)), 1.0F);
  const float left = std::round(place.left + (place.width() - across) / 2);
  const float top = std::round(place.top + (place.height() - down) / 2);
  bounds_ = {left, top, left + across, top + down};
}

Rect TileCanvas::rect_of(const Area& area) const {
  const auto at = [&](double length) { return static_cast<float>(std::round(length * scale_)); };
  const float left = std::min(bounds_.left + at(area.left), bounds_.right - 1);
  const float top = std::min(bounds_.top + at(area.top), bounds_.bottom - 1);
  return {left, top, std::clamp(bounds_.left + at(area.right), left + 1, bounds_.right),
          std::clamp(bounds_.top + at(area.bottom), top + 1, bounds_.bottom)};
}

Bitmap TileCanvas::paint(const Trace::Picture* picture, std::span<const Area> areas,
                         std::span<const ImU32> colours, ImU32 ground) const {
  Bitmap bitmap{static_cast<int>(bounds_.width()), static_cast<int>(bounds_.height())};
  for (int y = 0; y < bitmap.height; ++y) {
    for (int x = 0; x < bitmap.width; ++x) {
      bitmap.pixels.push_back(picture != nullptr ? sample(*picture, bitmap, x, y) : ground);
    }
  }
  const auto each_pixel = [&](const Area& area, const auto& visit) {
    const Rect rect = rect_of(area);
    const int right = static_cast<int>(rect.right - bounds_.left);
    const int bottom = static_cast<int>(rect.bottom - bounds_.top);
    const bool has_border = std::min(rect.width(), rect.height()) >= 6;
    for (int y = static_cast<int>(rect.top - bounds_.top); y < bottom; ++y) {
      for (int x = static_cast<int>(rect.left - bounds_.left); x < right; ++x) {
        visit(y * bitmap.width + x, has_border && (x == right - 1 || y == bottom - 1));
      }
    }
  };
  // The picture shows through as far as it differs from its mean, so that colours match a legend
  // over a dark picture and over a light one.
  const std::vector<ImU32> under = bitmap.pixels;
  double sum = 0;
  double count = 0;
  for (const Area& area : areas) {
    each_pixel(area, [&](int at, bool) {
      sum += brightness(under[at]);
      ++count;
    });
  }
  for (std::size_t i = 0; i < areas.size(); ++i) {
    each_pixel(areas[i], [&](int at, bool is_border) {
      ImU32& pixel = bitmap.pixels[at];
      if (colours[i] >> 24U != 0) {
        const double lighter = brightness(under[at]) - sum / count;
        // White would be lost on a light colour.
        const bool in_white = lighter > 0 && brightness(colours[i]) < 110;
        pixel = blend(colours[i], in_white ? IM_COL32_WHITE : IM_COL32_BLACK,
                      static_cast<ImU32>(std::abs(lighter) * 0.8));
      }
      if (is_border) pixel = blend(pixel, ground, 170);
    });
  }
  return bitmap;
}

void TileCanvas::show(Bitmap& painted) const {
  ImGui::GetWindowDrawList()->AddImage(&painted, bounds_.low(), bounds_.high());
}

void TileCanvas::mark(const Area& area, plot::Colour colour) const {
  const Rect rect = rect_of(area).grown(px(1));
  outline(rect.grown(1), ink(plot::ink_on(colour)), px(2) + 2);
  outline(rect, ink(colour), px(2));
}

}  // namespace tessera::viewer
