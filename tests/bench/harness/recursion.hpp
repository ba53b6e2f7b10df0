// Recursive Fibonacci and N-queens with no cut-off, written once for every contender.
//
// A contender supplies `Children`: `spawn(f)` runs `f`, which returns a number, as a task, and
// `sum()` waits for those tasks and adds up their numbers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "bench/harness/shapes.hpp"

namespace bench {

struct Recursion {
  enum class Problem : std::uint8_t { fibonacci, fibonacci_half_inline, queens };

  Problem problem = Problem::fibonacci;
  int n = 0;
  std::uint32_t spin_ns = 0;  ///< In each call of plain Fibonacci.
};

inline constexpr std::size_t most_queens = 12;

/// `Children` for a group with `run` and `wait`: each child writes to a local of its parent.
template <class Group, std::size_t capacity>
class ThroughLocals {
 public:
  template <class Function>
  void spawn(Function function) {
    group_.run([function, result = &results_[count_++]] { *result = function(); });
  }
  std::uint64_t sum() {
    group_.wait();
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < count_; ++i) total += results_[i];
    return total;
  }

 private:
  std::array<std::uint64_t, capacity> results_{};
  std::size_t count_ = 0;
  Group group_;
};

template <class Children>
std::uint64_t fibonacci(int n, std::uint32_t spin_ns) {
  if (spin_ns != 0) spin(spin_ns);
  if (n < 2) return n;
  Children children;
  children.spawn([n, spin_ns] { return fibonacci<Children>(n - 1, spin_ns); });
  children.spawn([n, spin_ns] { return fibonacci<Children>(n - 2, spin_ns); });
  return children.sum();
}

/// The form in the peers' manuals: the second call is not a task.
template <class Children>
std::uint64_t fibonacci_half_inline(int n) {
  if (n < 2) return n;
  Children children;
  children.spawn([n] { return fibonacci_half_inline<Children>(n - 1); });
  const std::uint64_t second = fibonacci_half_inline<Children>(n - 2);
  return children.sum() + second;
}

/// The next row of a board, a bit for each square. Eight bytes, so that a closure with its result's
/// address fits inside a `std::function`.
struct Board {
  std::uint16_t empty_columns = 0;
  std::uint16_t attacked_leftwards = 0;
  std::uint32_t attacked_rightwards = 0;
};

template <class Children>
std::uint64_t queens(Board board) {
  if (board.empty_columns == 0) return 1;
  unsigned safe = board.empty_columns & ~(board.attacked_leftwards | board.attacked_rightwards);
  if (safe == 0) return 0;
  Children children;
  for (; safe != 0; safe &= safe - 1) {
    const unsigned queen = safe & -safe;
    const Board next{static_cast<std::uint16_t>(board.empty_columns ^ queen),
                     static_cast<std::uint16_t>((board.attacked_leftwards | queen) << 1U),
                     (board.attacked_rightwards | queen) >> 1U};
    children.spawn([next] { return queens<Children>(next); });
  }
  return children.sum();
}

/// Makes the first call. `Children<n>` holds up to `n` children.
template <template <std::size_t> class Children>
std::uint64_t solve(const Recursion& recursion) {
  if (recursion.problem == Recursion::Problem::queens) {
    return queens<Children<most_queens>>({static_cast<std::uint16_t>((1U << recursion.n) - 1)});
  }
  if (recursion.problem == Recursion::Problem::fibonacci_half_inline) {
    return fibonacci_half_inline<Children<1>>(recursion.n);
  }
  return fibonacci<Children<2>>(recursion.n, recursion.spin_ns);
}

}  // namespace bench
