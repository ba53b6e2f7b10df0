// Random numbers that are a function of their position, so any thread can make any of them.
#pragma once

#include <cstdint>

namespace tessera::arrays {

/// Uniform from -1 to 1. It is output number `position` of SplitMix64 (Steele, Lea and Flood,
/// 2014).
inline double noise(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t z = seed + (position + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return static_cast<double>(static_cast<std::int64_t>(z ^ (z >> 31)) >> 11) * 0x1p-52;
}

}  // namespace tessera::arrays
