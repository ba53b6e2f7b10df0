#include "plot/palette.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::plot {

Colour mix(Colour from, Colour to, double amount) {
  const auto between = [&](double a, double b) {
    return static_cast<std::uint8_t>(std::lround(a + (b - a) * std::clamp(amount, 0.0, 1.0)));
  };
  return {between(from.red, to.red), between(from.green, to.green), between(from.blue, to.blue)};
}

Colour ramp(double amount) {
  static constexpr std::array stops{rgb(0x440154), rgb(0x472d7b), rgb(0x3b528b),
                                    rgb(0x2c728e), rgb(0x21918c), rgb(0x28ae80),
                                    rgb(0x5ec962), rgb(0xaddc30), rgb(0xfde725)};
  const double place = (amount > 0 ? std::min(amount, 1.0) : 0) * (stops.size() - 1);
  const std::size_t stop = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  return mix(stops[stop], stops[stop + 1], place - static_cast<double>(stop));
}

Colour ink_on(Colour ground) {
  const auto linear = [](double part) { return std::pow(part / 255, 2.2); };
  const double luminance =
      0.2126 * linear(ground.red) + 0.7152 * linear(ground.green) + 0.0722 * linear(ground.blue);
  return rgb(luminance > 0.18 ? 0x000000 : 0xffffff);
}

}  // namespace tessera::plot
