#include <fmt/format.h>

#include <algorithm>

#include <cmath>
#include <deque>
#include <kit/workers.hpp>
#include <life/tiles.hpp>
#include <span>

namespace tessera::apps::life {
namespace {

// A board is kept whole if it has at most this many blocks (32 MiB), or if one block in
// `most_blocks_a_live_one` holds life. A whole board takes memory by rows, however little is in
// them.
constexpr double small_board_blocks = 1 << 16;
constexpr double most_blocks_a_live_one = 8;

// A GPU's tile is read back in bands, so that many cores share the work.
constexpr Index rows_a_gather = 8 * word_bits;

// The side of the squares that ranks get on the plane. Smaller ones have more edges that travel.
constexpr Index cells_a_square = 1024;

constexpr std::array buffer_names{"even", "odd"};

using Sources = Range<GridView<const Word>>;

std::size_t window_words(Index3 tile, int generations) {
  return static_cast<std::size_t>((tile.x + 2) * (tile.y + 2 * generations));
}

/// Scratch memory as a tile with its halo.
GridView<Word> window_in(std::span<Word> memory, const GridView<Word>& tile, int generations) {
  const Index stride = tile.width() + 2;
  return {memory.data() + generations * stride + 1,
          {tile.origin(), {tile.width(), tile.height(), 1}},
          stride,
          0,
          {1, generations}};
}

auto halo_kernel() {
  return Kernel{"step", cpu([](auto&... arguments) { cpu_step(arguments...); }),
                cuda([](auto&... arguments) { gpu_kernels().step(arguments...); }),
                opencl([](OpenclContext& context, const Step& step, auto&... views) {
                  OpenclKernels(context, step.rule).step(step, views...);
                })};
}

auto stitching_kernel() {
  return Kernel{"stitch_and_step",
                cpu([](const Step& step, const std::vector<Patch>& patches, const Sources& sources,
                       std::span<Word> memory, GridView<Word> after, Report& report) {
                  const GridView<Word> window = window_in(memory, after, step.generations);
                  std::ranges::fill(memory, 0);
                  for (std::size_t i = 0; i < patches.size(); ++i)
                    cpu_stitch(patches[i], sources[i], window);
                  cpu_step(step, window, after, report);
                }),
                cuda([](const CudaContext& context, const Step& step,
                        const std::vector<Patch>& patches, const Sources& sources,
                        std::span<Word> memory, GridView<Word> after, Report* report) {
                  const GpuKernels& gpu = gpu_kernels();
                  const GridView<Word> window = window_in(memory, after, step.generations);
                  gpu.clear(context, memory.data(), memory.size_bytes());
                  for (std::size_t i = 0; i < patches.size(); ++i) {
                    gpu.stitch(context, patches[i], sources[i], window);
                  }
                  gpu.step(context, step, window, after, report);
                }),
                opencl([](OpenclContext& context, const Step& step,
                          const std::vector<Patch>& patches, const Sources& sources,
                          std::span<Word> memory, GridView<Word> after, Report* report) {
                  OpenclKernels device(context, step.rule);
                  const GridView<Word> window = window_in(memory, after, step.generations);
                  device.clear(memory.data(), memory.size_bytes());
                  for (std::size_t i = 0; i < patches.size(); ++i)
                    device.stitch(patches[i], sources[i], window);
                  device.step(step, window, after, report);
                })};
}

// Cells are copied row by row, across a row of blocks. Block by block, the words would be a power
// of two apart, and would evict each other from the cache.

/// `corner` is the tile's first block.
void copy_in(Point corner, const Cells& cells, GridView<Word> tile) {
  std::vector<std::pair<Index, const Word*>> blocks;
  for (Index top = 0; top < tile.height(); top += word_bits) {
    const Index y = corner.y + top / word_bits;
    const auto end = cells.blocks.lower_bound({corner.x + tile.width(), y});
    blocks.clear();
    for (auto it = cells.blocks.lower_bound({corner.x, y}); it != end; ++it)
      blocks.emplace_back(it->first.x - corner.x, it->second.data());
    for (Index row = 0; row < std::min(word_bits, tile.height() - top); ++row) {
      for (const auto& [x, block] : blocks) tile(x, top + row) = block[row];
    }
  }
}

/// What a pattern has to gain and lose, where overwriting its blocks is not enough.
struct Turnover {
  Cells born;
  std::vector<Point> died;
};

/// Changes only the contents of the tile's blocks in `cells`, so other tiles may do so meanwhile.
void copy_out(Point corner, GridView<const Word> tile, Cells& cells, Turnover& turnover) {
  constexpr Index across = 8;  // A line of the cache.
  for (Index top = 0; top < tile.height(); top += word_bits) {
    auto old = cells.blocks.lower_bound({corner.x, corner.y + top / word_bits});
    for (Index left = 0; left < tile.width(); left += across) {
      const Index count = std::min(across, tile.width() - left);
      std::array<Cells::Block, across> blocks{};
      for (Index row = 0; row < std::min(word_bits, tile.height() - top); ++row) {
        for (Index x = 0; x < count; ++x) blocks[x][row] = tile(left + x, top + row);
      }
      for (Index x = 0; x < count; ++x) {
        const Point at{corner.x + left + x, corner.y + top / word_bits};
        const bool alive = blocks[x] != Cells::Block{};
        if (old != cells.blocks.end() && old->first == at) {
          (old++)->second = blocks[x];
          if (!alive) turnover.died.push_back(at);
        } else if (alive) {
          turnover.born.blocks.emplace_hint(turnover.born.blocks.end(), at, blocks[x]);
        }
      }
    }
  }
}

Point first_block(const Tile& tile) {
  return {tile.area.left / word_bits, tile.area.top / word_bits};
}

}  // namespace

const GpuKernels& gpu_kernels() {
  static const GpuKernels* const kernels = kit::module_function<decltype(tessera_life_gpu_kernels)>(
      "life_cuda", "tessera_life_gpu_kernels")();
  return *kernels;
}

Tiles::Tiles(Runtime& runtime, const io::LifePattern& pattern, const Plan& plan, Placed placed)
    : runtime_(runtime),
      placed_(std::move(placed)),
      rule_(pattern.universe.rule),
      x_{pattern.universe.board.width, pattern.universe.board.torus, plan.tile.x},
      y_{pattern.universe.board.height, pattern.universe.board.torus, plan.tile.y},
      only_(plan.only),
      only_rank_(plan.rank),
      has_cores_(kit::fewest_workers(runtime, cpu) > 0) {
  // A halo that went round a tiny torus many times would be made of as many patches.
  for (const Axis& axis : {x_, y_}) {
    if (axis.wraps && axis.cells != 0) depth_ = std::min<Index>(depth_, axis.cells);
  }
  const Index3 size{ceil_divide(x_.cells, word_bits), y_.cells};
  const double blocks = static_cast<double>(size.x) * static_cast<double>(size.y) / word_bits;
  const auto live_blocks = static_cast<double>(pattern.cells.blocks.size());
  if (blocks == 0 || blocks > std::max(small_board_blocks, most_blocks_a_live_one * live_blocks)) {
    return;
  }
  for (Grid<Word>& grid : grids_) {
    grid = runtime.grid<Word>(
        {.size = size,
         .tile = {std::min(x_.tile / word_bits, size.x), std::min(y_.tile, size.y)},
         .boundary = x_.wraps ? Boundary::periodic : Boundary::fixed});
  }
  for (std::size_t i = 0; i < grids_.size(); ++i) {
    label(grids_[i], buffer_names[i], {0, 0, x_.cells, y_.cells});
  }
}

void Tiles::label(const Grid<Word>& grid, const std::string& name, const Rect& area) const {
  grid.set_name(name);
  if (placed_) placed_(name, area);
}

/// As a task on a rank, or at once if there are no CPU workers.
template <class Function, Mode mode, class Data>
void Tiles::on_host(std::string_view name, const Function& function,
                    const Access<mode, Data>& access, int rank) {
  if (has_cores_) return runtime_.submit(name, function, access, on_rank(rank));
  const auto held = runtime_.acquire(access);
  if (rank == runtime_.rank() || mode != Mode::read) function(*held);  // All make any change.
}

int Tiles::rank_on_the_plane(Point index) const {
  const auto square = [](Index tile, const Axis& axis) {
    return floor_divide(tile, std::clamp<Index>(cells_a_square / axis.tile, 1, 4));
  };
  const Index ranks = runtime_.ranks();
  // So that a large pattern gives each rank squares that lie evenly apart.
  const Index stagger = static_cast<Index>(std::sqrt(ranks)) | 1;
  const Index number = square(index.x, x_) + stagger * square(index.y, y_);
  return only_rank_.value_or(static_cast<int>(number - floor_divide(number, ranks) * ranks));
}

Tile& Tiles::find_or_make(Point index) {
  const auto [entry, is_new] = tiles_.try_emplace(index);
  Tile& tile = entry->second;
  if (!is_new) return tile;

  const Point corner{index.x * x_.tile, index.y * y_.tile};
  tile.index = index;
  tile.area = {corner.x, corner.y, corner.x + x_.tile_length(index.x),
               corner.y + y_.tile_length(index.y)};
  const Index3 size{ceil_divide(tile.area.width(), word_bits), tile.area.height()};
  if (!grids_[0] && tiles_.size() > tiles_that_fit_) {
    // The result, and this rank's share of two buffers. Asking the system is slow, so ask for some
    // tiles ahead.
    tiles_that_fit_ = tiles_.size() + tiles_.size() / 4;
    require_memory((1 + 2.0 / runtime_.ranks()) *
                       static_cast<double>(tiles_that_fit_ * size.x * size.y * sizeof(Word)),
                   fmt::format("a pattern that spreads over {} tiles", tiles_.size()));
  }
  for (std::size_t i = 0; i < grids_.size(); ++i) {
    tile.grids[i] = grids_[i] ? grids_[i] : runtime_.grid<Word>({.size = size, .tile = size});
    tile.buffers[i] = grids_[i] ? grids_[i].tile(index.x, index.y) : tile.grids[i].tile(0, 0);
    if (grids_[i]) continue;
    label(tile.grids[i], fmt::format("{} {},{}", buffer_names[i], index.x, index.y), tile.area);
    if (runtime_.ranks() > 1)
      distribute(runtime_, tile.grids[i], on_rank(rank_on_the_plane(index)));
  }
  tile.rank = owner(tile.buffers[0]);
  return tile;
}

std::vector<Rect> Tiles::scatter(Cells cells) {
  std::map<Point, Rect> covered;
  // It leaps over the blocks that a row has in one tile.
  for (auto it = cells.blocks.begin(); it != cells.blocks.end();) {
    const Point corner{it->first.x * word_bits, it->first.y * word_bits};
    const Point index{floor_divide(corner.x, x_.tile), floor_divide(corner.y, y_.tile)};
    it = cells.blocks.lower_bound({(index.x + 1) * (x_.tile / word_bits), it->first.y});
    const Index right = (std::prev(it)->first.x + 1) * word_bits;
    covered[index] = covered[index].with({corner.x, corner.y, right, corner.y + word_bits});
  }
  pattern_ = std::make_shared<Cells>(std::move(cells));
  std::vector<Rect> rects;
  for (const auto& [index, rect] : covered) {
    const Tile& tile = find_or_make(index);
    on_host(
        "scatter",
        [corner = first_block(tile), all = pattern_](GridView<Word> buffer) {
          copy_in(corner, *all, buffer);
        },
        write(tile.buffers[0]), tile.rank);
    seeded_.push_back(index);
    rects.push_back(rect);
  }
  if (runtime_.rank() != 0) pattern_ = std::make_shared<Cells>();  // The last task frees the cells.
  return rects;
}

void Tiles::submit_step(const Tile& tile, Index pass, int generations,
                        const Value<Report>& report) {
  const Rect& area = tile.area;
  const auto habitable = [](const Axis& axis, Index start) {
    const bool walled = axis.cells != 0 && !axis.wraps;
    return walled ? std::pair(-start, axis.cells - start)
                  : std::pair(-io::largest_distance, io::largest_distance);
  };
  const auto [left, right] = habitable(x_, area.left);
  const auto [top, bottom] = habitable(y_, area.top);
  const Step step{rule_, generations, area.width(), {left, top, right, bottom}};

  const bool at_ragged_seam = x_.wraps && x_.cells % word_bits != 0 &&
                              (area.left == 0 || area.right + generations > x_.cells);
  if (!grids_[0] || at_ragged_seam) {
    submit_stitched(tile, pass, step, report);
  } else {
    static const auto kernel = halo_kernel();
    kit::submit_on(only_, runtime_, kernel, step,
                   read(tile.buffers[pass % 2].with_halo(Index3{1, generations})),
                   overwrite(tile.buffers[1 - pass % 2]), overwrite(report));
  }
}

void Tiles::submit_stitched(const Tile& tile, Index pass, const Step& step,
                            const Value<Report>& report) {
  const Rect& area = tile.area;
  const Index halo = step.generations;
  std::vector<Patch> patches;
  std::vector<GridBlock<Word>> sources;
  constexpr std::size_t usual_count = 9;
  patches.reserve(usual_count);
  sources.reserve(usual_count);
  y_.for_each_stretch(area.top - halo, area.bottom + halo, [&](const Axis::Stretch& rows) {
    x_.for_each_stretch(area.left - halo, area.right + halo, [&](const Axis::Stretch& columns) {
      const auto source = tiles_.find({columns.tile, rows.tile});
      if (source == tiles_.end()) return;
      const Rect target{columns.from - area.left, rows.from - area.top, columns.to - area.left,
                        rows.to - area.top};
      Point first{columns.offset, rows.offset};
      GridBlock<Word> block = source->second.buffers[pass % 2];
      if (source->second.rank != tile.rank) {  // Only the words that are needed travel.
        const Index word = first.x / word_bits;
        const Index words = ceil_divide(first.x + target.width(), word_bits) - word;
        block = source->second.grids[pass % 2].block(
            {block.origin().x + word, block.origin().y + first.y}, {words, target.height()});
        first = {first.x % word_bits, 0};
      }
      patches.push_back({target, {first.x - target.left, first.y - target.top}});
      sources.push_back(std::move(block));
    });
  });
  const GridBlock<Word>& after = tile.buffers[1 - pass % 2];
  static const auto kernel = stitching_kernel();
  kit::submit_on(only_, runtime_, kernel, step, std::move(patches), read(sources),
                 scratch<Word>(window_words(after.size(), step.generations)), overwrite(after),
                 overwrite(report));
}

Cells Tiles::gather(Index passes, int receivers) {
  for (const Point index : seeded_) find_or_make(index);  // If it was forgotten, its blocks died.
  // A task leaves its part on the rank where it runs.
  const auto parts = std::make_shared<std::deque<Turnover>>();
  for (const auto& [index, tile] : tiles_) {
    const GridBlock<Word>& buffer = tile.buffers[passes % 2];
    for (Index top = 0; top < buffer.size().y; top += rows_a_gather) {
      const GridBlock<Word> band = tile.grids[passes % 2].block(
          {buffer.origin().x, buffer.origin().y + top},
          {buffer.size().x, std::min(rows_a_gather, buffer.size().y - top)});
      const Point corner{first_block(tile).x, first_block(tile).y + top / word_bits};
      const auto copy = [corner, all = pattern_, parts, part = &parts->emplace_back()](
                            GridView<const Word> rows) { copy_out(corner, rows, *all, *part); };
      for (int rank = 0; rank < receivers; ++rank) on_host("gather", copy, read(band), rank);
    }
  }
  runtime_.wait();
  for (Turnover& turnover : *parts) {
    for (const Point at : turnover.died) pattern_->blocks.erase(at);
    pattern_->blocks.merge(turnover.born.blocks);
  }
  return std::move(*pattern_);
}

}  // namespace tessera::apps::life
