// Random numbers that are the same with every standard library, whose distributions differ.
#pragma once

#include <bit>
#include <cstdint>

namespace tessera::policies {

/// SplitMix64, which takes a nanosecond for a number.
class Dice {
 public:
  explicit Dice(double seed = 1) : state_(std::bit_cast<std::uint64_t>(seed)) {}

  /// From 0 up to, and without, 1.
  double fraction() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return static_cast<double>((bits ^ (bits >> 31U)) >> 11U) * 0x1p-53;
  }
  /// From 0 up to, and without, `count`.
  int below(int count) { return static_cast<int>(fraction() * count); }

 private:
  std::uint64_t state_;
};

}  // namespace tessera::policies
