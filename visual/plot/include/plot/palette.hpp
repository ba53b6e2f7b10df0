// The colours of every plot, on a page and in the viewer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tessera::plot {

struct Colour {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;

  friend bool operator==(Colour, Colour) = default;
};

/// From 0xRRGGBB.
constexpr Colour rgb(std::uint32_t bits) {
  return {static_cast<std::uint8_t>(bits >> 16U), static_cast<std::uint8_t>(bits >> 8U),
          static_cast<std::uint8_t>(bits)};
}

struct Palette {
  static constexpr std::size_t category_count = 8;

  Colour background;
  Colour surface;  ///< Panels, and the ground of a plot.
  Colour text;
  Colour faint_text;
  Colour grid;
  Colour accent;  ///< Selections and the critical path.
  Colour other;   ///< For whatever has no colour of its own.
  /// Okabe and Ito's hues, which readers with any common colour blindness can tell apart.
  std::array<Colour, category_count> categories;

  /// Past the last, the colours repeat.
  [[nodiscard]] constexpr Colour category(std::size_t index) const {
    return categories[index % category_count];
  }
};

inline constexpr Palette light{
    .background = rgb(0xf5f6f8),
    .surface = rgb(0xffffff),
    .text = rgb(0x1c2128),
    .faint_text = rgb(0x5c6672),
    .grid = rgb(0xdfe3e8),
    .accent = rgb(0xb3261e),
    .other = rgb(0xa3abb5),
    .categories = {rgb(0x0072b2), rgb(0xe69f00), rgb(0x009e73), rgb(0xcc79a7), rgb(0x56b4e9),
                   rgb(0xd55e00), rgb(0xe3d534), rgb(0x3b4252)}};

inline constexpr Palette dark{
    .background = rgb(0x14171c),
    .surface = rgb(0x1d2129),
    .text = rgb(0xe6e9ee),
    .faint_text = rgb(0x9aa4b1),
    .grid = rgb(0x333a46),
    .accent = rgb(0xff8a80),
    .other = rgb(0x66707d),
    .categories = {rgb(0x2b88c8), rgb(0xe69f00), rgb(0x14ad82), rgb(0xcc79a7), rgb(0x86cdf5),
                   rgb(0xe06a14), rgb(0xf0e442), rgb(0xd5dae3)}};

/// For amounts, from 0 to 1: the viridis scale, which grows lighter all the way.
Colour ramp(double amount);
/// `from` at 0, and `to` at 1.
Colour mix(Colour from, Colour to, double amount);
/// Black or white, whichever is easier to read on this ground.
Colour ink_on(Colour ground);

}  // namespace tessera::plot
