// Strided copies of every awkward kind, and what they should do.
#pragma once

#include <array>
#include <cstddef>
#include <random>
#include <tessera/driver.hpp>
#include <vector>

namespace tessera::testing {

using Bytes = std::vector<std::byte>;

inline Bytes random_bytes(std::size_t count, unsigned seed) {
  std::minstd_rand random(seed);
  Bytes bytes(count);
  std::byte* const data = bytes.data();
  for (std::size_t i = 0; i < count; ++i) data[i] = static_cast<std::byte>(random() >> 8U);
  return bytes;
}

/// Copies that do not overlap, laid out before their memory exists.
class RandomCopies {
 public:
  /// Every offset, pitch and row is a multiple of `unit`.
  RandomCopies(unsigned seed, int count, std::size_t unit) : random_(seed), unit_(unit) {
    for (int i = 0; i < count; ++i) {
      Copy& copy = shapes_.emplace_back();
      copy.row_bytes = unit * pick({1, 1, 3, 16, 1 + (600 / unit), 1 + (2500 / unit)});
      copy.rows = pick({1, 2, 7, copy.row_bytes > 64 ? 3U : 150U});
      copy.planes = pick({1, 1, 2, 5});
      offsets_.push_back({lay_out(copy, copy.to, to_bytes), lay_out(copy, copy.from, from_bytes)});
    }
  }

  [[nodiscard]] std::vector<Copy> between(std::byte* to, std::byte* from) const {
    std::vector<Copy> copies = shapes_;
    for (std::size_t i = 0; i < copies.size(); ++i) {
      copies[i].to.data = to + offsets_[i][0];
      copies[i].from.data = from + offsets_[i][1];
    }
    return copies;
  }

  /// What `to` holds after the copies, or after they are filled with `element`, if there is one.
  [[nodiscard]] Bytes expected(Bytes to, Bytes from, const Bytes& element = {}) const {
    for (const Copy& copy : between(to.data(), from.data())) {
      for (std::size_t line = 0; line < copy.planes * copy.rows; ++line) {
        const auto start = [&](const Strided& side) {
          return side.data + (line / copy.rows * side.plane_pitch) +
                 (line % copy.rows * side.row_pitch);
        };
        for (std::size_t i = 0; i < copy.row_bytes; ++i) {
          start(copy.to)[i] = element.empty() ? start(copy.from)[i] : element[i % element.size()];
        }
      }
    }
    return to;
  }

  std::size_t to_bytes = 0;
  std::size_t from_bytes = 0;

 private:
  std::size_t pick(const std::vector<std::size_t>& choices) {
    return choices[random_() % choices.size()];
  }

  std::size_t lay_out(const Copy& copy, Strided& side, std::size_t& end) {
    side.row_pitch = copy.row_bytes + (unit_ * pick({0, 0, 1, 4}));
    side.plane_pitch = (side.row_pitch * copy.rows) + (unit_ * pick({0, 0, 3}));
    const std::size_t offset = end + (unit_ * pick({0, 1, 2}));
    end = offset + (side.plane_pitch * copy.planes);
    // A pitch that is not used may hold anything.
    if (copy.planes == 1) side.plane_pitch = pick({0, 1, side.plane_pitch});
    if (copy.rows == 1) side.row_pitch = pick({0, 1, side.row_pitch});
    return offset;
  }

  std::mt19937 random_;
  std::size_t unit_;
  std::vector<Copy> shapes_;
  std::vector<std::array<std::size_t, 2>> offsets_;
};

}  // namespace tessera::testing
