// A core as the team of bands.hpp: its vector registers are the lanes.
#pragma once

#include <array>
#include <cstring>
#include <tessera/vectorised.hpp>

#include "bands.hpp"

namespace tessera::apps::adi {

class Core {
 public:
  struct alignas(64) Lanes : std::array<double, side> {};

  static void each(const auto& work) {
    TESSERA_INDEPENDENT_ITERATIONS
    for (int lane = 0; lane < side; ++lane) work(lane);
  }
  Lanes& spare(int line) { return square_[line]; }

  /// Four lines of four at a time, which every instruction set does well.
  void transpose_to(double* to) const {
    using Four [[gnu::vector_size(4 * sizeof(double))]] = double;
    for (int x = 0; x < side; x += 4) {
      for (int y = 0; y < side; y += 4) {
        Four a, b, c, d;
        std::memcpy(&a, &square_[y][x], sizeof a);
        std::memcpy(&b, &square_[y + 1][x], sizeof b);
        std::memcpy(&c, &square_[y + 2][x], sizeof c);
        std::memcpy(&d, &square_[y + 3][x], sizeof d);
        const Four even_ab = __builtin_shufflevector(a, b, 0, 4, 2, 6);
        const Four odd_ab = __builtin_shufflevector(a, b, 1, 5, 3, 7);
        const Four even_cd = __builtin_shufflevector(c, d, 0, 4, 2, 6);
        const Four odd_cd = __builtin_shufflevector(c, d, 1, 5, 3, 7);
        a = __builtin_shufflevector(even_ab, even_cd, 0, 1, 4, 5);
        b = __builtin_shufflevector(odd_ab, odd_cd, 0, 1, 4, 5);
        c = __builtin_shufflevector(even_ab, even_cd, 2, 3, 6, 7);
        d = __builtin_shufflevector(odd_ab, odd_cd, 2, 3, 6, 7);
        std::memcpy(to + x * side + y, &a, sizeof a);
        std::memcpy(to + (x + 1) * side + y, &b, sizeof b);
        std::memcpy(to + (x + 2) * side + y, &c, sizeof c);
        std::memcpy(to + (x + 3) * side + y, &d, sizeof d);
      }
    }
  }

  static void expect(const double* line) {
    for (int lane = 0; lane < side; lane += 8) __builtin_prefetch(line + lane);
  }

 private:
  std::array<Lanes, side> square_;
};

}  // namespace tessera::apps::adi
