// The kernel that does many strided copies in one launch. It is plain C++, so tests can run it too.
//
// A *move* is a copy laid out for blocks of threads. It goes in the widest *unit*, of up to 16
// bytes, that its addresses and pitches allow. A block covers a rectangle of units whose width is a
// power of two, so that a thin strip keeps as many threads busy as a wide row does.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tessera/driver.hpp>

#ifdef __CUDACC__
#define TESSERA_MOVE_CODE __device__ __forceinline__
#else
#define TESSERA_MOVE_CODE inline
#endif

namespace tessera::drivers {

constexpr unsigned move_threads = 256;
/// More units keep more loads in flight, but take registers, and leave small moves fewer blocks.
constexpr unsigned units_a_thread = 4;
constexpr unsigned units_a_block = move_threads * units_a_thread;
/// Keeps every count within 32 bits, in which a GPU divides several times faster.
constexpr std::size_t largest_move = std::size_t{1} << 30U;
constexpr std::size_t largest_pattern = 128;

struct Move {
  Strided to;
  Strided from;  ///< With null for its data, the source is the batch's pattern.
  std::uint32_t row_units;
  std::uint32_t rows;      ///< In one plane.
  std::uint32_t all_rows;  ///< In all planes.
  std::uint32_t first_block;
  std::uint32_t blocks_across;
  std::uint8_t unit_bytes;
  std::uint8_t log_width;  ///< Of a block's rectangle.
};

/// The kernel's argument. Passed by value, it needs no memory that must outlive the call.
template <std::size_t capacity>
struct MoveBatch {
  /// Up to `capacity` copies, each of at most `largest_move` bytes.
  MoveBatch(std::span<const Copy> copies, std::span<const std::byte> element) {
    std::copy(element.begin(), element.end(), pattern.begin());
    for (const Copy& copy : copies) add(copy);
  }

  void add(const Copy& copy) {
    const auto bits_of = [](const Strided& side) {
      return reinterpret_cast<std::uintptr_t>(side.data) | side.row_pitch | side.plane_pitch;
    };
    const int log_unit =
        std::countr_zero(bits_of(copy.to) | bits_of(copy.from) | copy.row_bytes | 16U);
    const auto row_units = static_cast<std::uint32_t>(copy.row_bytes >> log_unit);
    const auto all_rows = static_cast<std::uint32_t>(copy.rows * copy.planes);
    const std::uint32_t width = std::min(std::bit_ceil(row_units), std::uint32_t{units_a_block});
    const std::uint32_t height = units_a_block / width;
    const std::uint32_t across = (row_units + width - 1) / width;
    moves[count++] = {.to = copy.to,
                      .from = copy.from,
                      .row_units = row_units,
                      .rows = static_cast<std::uint32_t>(copy.rows),
                      .all_rows = all_rows,
                      .first_block = blocks,
                      .blocks_across = across,
                      .unit_bytes = static_cast<std::uint8_t>(1U << log_unit),
                      .log_width = static_cast<std::uint8_t>(std::countr_zero(width))};
    blocks += across * ((all_rows + height - 1) / height);
  }

  alignas(16) std::array<std::byte, largest_pattern> pattern{};
  std::array<Move, capacity> moves{};
  std::uint32_t count = 0;
  std::uint32_t blocks = 0;
};

struct alignas(16) WidestUnit {
  std::uint64_t low;
  std::uint64_t high;
};

template <class Unit>
TESSERA_MOVE_CODE void move_units(const Move& move, const std::byte* source, unsigned block,
                                  unsigned thread) {
  const unsigned first_column = (block % move.blocks_across) << move.log_width;
  const unsigned first_row = (block / move.blocks_across) * (units_a_block >> move.log_width);
  // All loads come before any store, so that they wait for memory together.
  std::array<Unit, units_a_thread> values{};
  std::array<Unit*, units_a_thread> targets{};
  for (unsigned i = 0; i < units_a_thread; ++i) {
    const unsigned slot = (i * move_threads) + thread;
    const unsigned column = first_column + (slot & ((1U << move.log_width) - 1));
    const unsigned any_row = first_row + (slot >> move.log_width);
    if (column >= move.row_units || any_row >= move.all_rows) continue;
    const unsigned plane = any_row < move.rows ? 0 : any_row / move.rows;
    const unsigned row = any_row - (plane * move.rows);
    const std::byte* from = source + (plane * move.from.plane_pitch) + (row * move.from.row_pitch);
    std::byte* to = move.to.data + (plane * move.to.plane_pitch) + (row * move.to.row_pitch);
    values[i] = reinterpret_cast<const Unit*>(from)[column];
    targets[i] = reinterpret_cast<Unit*>(to) + column;
  }
  for (unsigned i = 0; i < units_a_thread; ++i) {
    if (targets[i] != nullptr) *targets[i] = values[i];
  }
}

/// One thread's share of a batch.
template <std::size_t capacity>
TESSERA_MOVE_CODE void run_moves(const MoveBatch<capacity>& batch, unsigned block,
                                 unsigned thread) {
  unsigned low = 0;
  for (unsigned high = batch.count; high - low > 1;) {
    const unsigned middle = (low + high) / 2;
    if (batch.moves[middle].first_block <= block) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const Move move = batch.moves[low];
  const std::byte* source = move.from.data != nullptr ? move.from.data : batch.pattern.data();
  block -= move.first_block;
  switch (move.unit_bytes) {
    case 16:
      move_units<WidestUnit>(move, source, block, thread);
      break;
    case 8:
      move_units<std::uint64_t>(move, source, block, thread);
      break;
    case 4:
      move_units<std::uint32_t>(move, source, block, thread);
      break;
    case 2:
      move_units<std::uint16_t>(move, source, block, thread);
      break;
    default:
      move_units<std::uint8_t>(move, source, block, thread);
  }
}

}  // namespace tessera::drivers
