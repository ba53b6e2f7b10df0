// A task on an OpenCL device: one launch for all of its generations.
//
// An item keeps one word of some rows in registers. In each generation a group passes its words
// through local memory. Its outer words and rows are its halo.
#include <fmt/core.h>

#include <life/step.hpp>
#include <tessera/opencl.hpp>

namespace tessera::apps::life {
namespace {

// Every OpenCL GPU has room for such a group: 256 items, and 24 KiB of local memory.
constexpr int group_side = 16;
constexpr int rows_an_item = 12;

constexpr std::string_view source = R"(
typedef struct { long left, top, right, bottom; } Rect;
typedef struct { ulong low, high; } Sum;

ulong lowest(long count) { return count <= 0 ? 0 : count >= 64 ? ~0UL : (1UL << count) - 1; }
ulong bits_between(long x, long left, long right) {
  return lowest(right - 64 * x) & ~lowest(left - 64 * x);
}

Sum add(ulong a, ulong b, ulong c) {
  const Sum sum = {a ^ b ^ c, (a & b) | (c & (a ^ b))};
  return sum;
}

// How many are alive of each cell and the two beside it. What wraps round harms only the halo.
Sum sum_row(local const ulong* words, int row, int lane) {
  words += clamp(row, 0, SIDE * ROWS - 1) * SIDE;
  const ulong cells = words[lane];
  return add(cells << 1 | words[(lane + SIDE - 1) % SIDE] >> 63, cells,
             cells >> 1 | words[(lane + 1) % SIDE] << 63);
}

// The count is that of the 3 x 3 square. The rule is a constant, so only its own terms remain.
ulong next_cells(ulong alive, Sum above, Sum here, Sum below) {
  const Sum ones = add(above.low, here.low, below.low);
  const Sum twos = add(above.high, here.high, below.high);
  const ulong two = ones.high ^ twos.low, carry = ones.high & twos.low;
  const ulong four = carry ^ twos.high, eight = carry & twos.high;
  ulong next = 0;
#pragma unroll
  for (int n = 0; n < 10; ++n) {
    next |= (n & 1 ? ones.low : ~ones.low) & (n & 2 ? two : ~two) & (n & 4 ? four : ~four) &
            (n & 8 ? eight : ~eight) &
            ((BIRTH >> n & 1 ? ~alive : 0) | (SURVIVAL << 1 >> n & 1 ? alive : 0));
  }
  return next;
}

kernel __attribute__((reqd_work_group_size(SIDE, SIDE, 1)))
void step_tile(TS_GRID(const ulong, before), TS_GRID(ulong, after), global int* report,
               int generations, long width, Rect habitable) {
  local ulong words[SIDE * ROWS * SIDE];
  local int found[5];  // The fields of a report.
  const int lane = get_local_id(0), first = get_local_id(1) * ROWS;
  const long result_rows = SIDE * ROWS - 2 * generations;
  const long x = (long)get_group_id(0) * (SIDE - 2) + lane - 1;
  const long group_top = get_group_id(1) * result_rows, top = group_top - generations + first;
  const ulong habitable_bits = bits_between(x, habitable.left, habitable.right);
  if (first == 0 && lane < 5) found[lane] = 0;

  ulong rows[ROWS];
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    const bool exists = x <= before.width && top + i < before.height + generations;
    rows[i] = exists ? TS_CELL(before, x, top + i, 0) : 0;
  }
  for (int generation = 0; generation < generations; ++generation) {
#pragma unroll
    for (int i = 0; i < ROWS; ++i) words[(first + i) * SIDE + lane] = rows[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    Sum above = sum_row(words, first - 1, lane), here = sum_row(words, first, lane);
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      const Sum below = sum_row(words, first + i + 1, lane);
      const bool barren = top + i < habitable.top || top + i >= habitable.bottom;
      rows[i] = next_cells(rows[i], above, here, below) & (barren ? 0 : habitable_bits);
      above = here;
      here = below;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  const bool has_results = lane > 0 && lane < SIDE - 1 && x < after.width;
  const long group_bottom = min(group_top + result_rows, after.height);
  const ulong own_bits = bits_between(x, 0, width);
  int from_top = 0, from_bottom = 0;
  ulong alive = 0;
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    const long y = top + i;
    if (!has_results || y < group_top || y >= group_bottom) continue;
    const ulong cells = rows[i] & own_bits;
    if (cells != (TS_CELL(before, x, y, 0) & own_bits)) {
      from_top = y + 1;
      from_bottom = max(from_bottom, (int)(after.height - y));
    }
    alive |= cells;
    TS_CELL(after, x, y, 0) = cells;
  }
  if (from_top != 0) {
    atomic_max(found + 0, (int)(x + 1));
    atomic_max(found + 1, (int)(after.width - x));
    atomic_max(found + 2, from_top);
    atomic_max(found + 3, from_bottom);
  }
  if (alive != 0) atomic_max(found + 4, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (first == 0 && lane < 5 && found[lane] != 0) atomic_max(report + lane, found[lane]);
}

kernel void clear(global int* memory, ulong count) {
  if (get_global_id(0) < count) memory[get_global_id(0)] = 0;
}

// As `Patch::word`.
kernel void stitch(TS_GRID(const ulong, source), TS_GRID(ulong, window), Rect target,
                   long shift_x, long shift_y) {
  const long x = (target.left >> 6) + (long)get_global_id(0), y = target.top + get_global_id(1);
  if (64 * x >= target.right || y >= target.bottom) return;
  const long word = x + (shift_x >> 6), offset = shift_x & 63;
  ulong bits = word >= 0 ? TS_CELL(source, word, y + shift_y, 0) >> offset : 0;
  if (offset != 0 && word + 1 < source.width)
    bits |= TS_CELL(source, word + 1, y + shift_y, 0) << (64 - offset);
  TS_CELL(window, x, y, 0) |= bits & bits_between(x, target.left, target.right);
}
)";

}  // namespace

OpenclKernels::OpenclKernels(OpenclContext& context, const LifeRule& rule)
    : context_(context),
      options_(fmt::format("-DSIDE={} -DROWS={} -DBIRTH={} -DSURVIVAL={}", group_side, rows_an_item,
                           rule.birth, rule.survival)) {}

void OpenclKernels::step(const Step& step, GridView<const Word> before, GridView<Word> after,
                         Report* report) {
  clear(report, sizeof *report);
  const Index across = ceil_divide(after.width(), group_side - 2);
  const Index down = ceil_divide(after.height(), group_side * rows_an_item - 2 * step.generations);
  context_.launch({source, "step_tile", {group_side, group_side}, options_},
                  {across * group_side, down * group_side}, before, after, report, step.generations,
                  step.width, step.habitable);
}

void OpenclKernels::clear(void* memory, std::size_t bytes) {
  const std::size_t count = bytes / sizeof(int);
  context_.launch({source, "clear", group_side * group_side, options_}, count, memory, count);
}

void OpenclKernels::stitch(const Patch& patch, GridView<const Word> from, GridView<Word> window) {
  context_.launch({source, "stitch", {group_side, group_side}, options_},
                  {patch.end_word() - patch.first_word(), patch.target.height()}, from, window,
                  patch.target, patch.shift.x, patch.shift.y);
}

}  // namespace tessera::apps::life
