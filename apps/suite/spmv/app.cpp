// Describes the app to the kit, and reads or makes its problem.
#include <fmt/core.h>

#include <algorithm>
#include <arrays/folded.hpp>
#include <arrays/noise.hpp>
#include <io/binary_file.hpp>
#include <io/reserve.hpp>
#include <parboil/ladder.hpp>
#include <parboil/sum.hpp>
#include <parboil/tolerance.hpp>

#include "spmv.hpp"

namespace tessera::apps::spmv {
namespace {

/// The suite's rule. It serves for `--check` too, for a GPU adds a row's terms in another order.
constexpr parboil::Tolerance tolerance{.of_largest = 1e-4, .relative = 0.002};

/// The tuned layout may take twice as much as the matrix.
void require_memory(const kit::Settings& settings, Index order, double entries) {
  settings.require_memory(24 * (static_cast<double>(order) + entries),
                          fmt::format("a sparse matrix of order {}", order));
}

State make_state(const kit::Settings& settings, Matrix a, std::vector<float> x) {
  std::vector<float> y(x.size());
  return {.a = std::make_shared<const Matrix>(std::move(a)),
          .x = std::move(x),
          .y = std::move(y),
          .products = settings.integer("steps"),
          .tile = settings.integer_or("tile", 0)};
}

State load(const kit::Settings& settings) {
  const io::TextFile file(settings.inputs[0]);
  io::mtx::Reader reader(file);
  const io::mtx::Header& header = reader.header();
  if (header.rows != header.cols) {
    reader.fail(header.size_line, fmt::format("the matrix is not square: it has {} rows and {} "
                                              "columns",
                                              header.rows, header.cols));
  }
  // The vector comes first, since its length bears out the order that the header claims.
  io::BinaryFile vector(settings.inputs[1]);
  vector.expect_rest(static_cast<double>(header.rows) * sizeof(float),
                     fmt::format("{} has order {}", file.name(), header.rows));
  std::vector<float> x = vector.finite_floats(header.rows, "the vector");
  vector.finish();
  Matrix a = io::mtx::read_compressed(reader);
  require_memory(settings, header.rows, static_cast<double>(a.values.size()));
  return make_state(settings, std::move(a), std::move(x));
}

/// The inner nodes of a square mesh of cubic elements: each cell has 4 x 4 nodes, which are all
/// coupled. As finite-element codes do, it numbers the corners first, then the nodes on edges, then
/// those inside cells.
class Mesh {
 public:
  explicit Mesh(Index order) : cells_(1) {
    while (side() * side() < order) ++cells_;
  }

  /// Calls `visit(x, y)` for each node, in the order of their numbers.
  void for_each_node(const auto& visit) const {
    for (const int kind : {0, 1, 2, 3}) {
      const int wide = kind % 2;
      const int high = kind / 2;
      for (Index j = 1 - high; j < cells_; ++j) {
        for (Index i = 1 - wide; i < cells_; ++i) {
          for (int dy = high; dy <= 2 * high; ++dy) {
            for (int dx = wide; dx <= 2 * wide; ++dx) visit(3 * i + dx - 1, 3 * j + dy - 1);
          }
        }
      }
    }
  }

  /// Along one axis, the first and the last node that share a cell with this one.
  [[nodiscard]] std::pair<Index, Index> reach(Index node) const {
    return {std::max<Index>(node / 3 * 3 - 1, 0), std::min((node + 1) / 3 * 3 + 2, side() - 1)};
  }
  [[nodiscard]] Index side() const { return 3 * cells_ - 1; }

 private:
  Index cells_;
};

/// Calls `add_row(columns)` for the first `order` nodes of a mesh.
void mesh_rows(Index order, const auto& add_row) {
  const Mesh mesh(order);
  std::vector<Index> numbers(mesh.side() * mesh.side());
  Index count = 0;
  mesh.for_each_node([&](Index x, Index y) { numbers[x + mesh.side() * y] = count++; });
  std::vector<Index> columns;
  mesh.for_each_node([&](Index x, Index y) {
    if (numbers[x + mesh.side() * y] >= order) return;
    columns.clear();
    const auto [left, right] = mesh.reach(x);
    const auto [top, bottom] = mesh.reach(y);
    for (Index j = top; j <= bottom; ++j) {
      for (Index i = left; i <= right; ++i) {
        if (const Index number = numbers[i + mesh.side() * j]; number < order)
          columns.push_back(number);
      }
    }
    add_row(columns);
  });
}

/// The same for rows of 1 to 49 entries that lie anywhere.
void scattered_rows(Index order, std::uint64_t seed, const auto& add_row) {
  std::uint64_t position = 0;
  const auto below = [&](Index end) {
    const double share = (arrays::noise(~seed, position++) + 1) / 2;
    return static_cast<Index>(share * static_cast<double>(end));
  };
  std::vector<Index> columns;
  for (Index row = 0; row < order; ++row) {
    columns.assign(1, row);
    for (Index others = below(49); others > 0; --others) columns.push_back(below(order));
    add_row(columns);
  }
}

State generate(const kit::Settings& settings) {
  constexpr Index entries_a_row = 26;
  const Index order = settings.integer("size");
  require_memory(settings, order, static_cast<double>(entries_a_row * order));
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  Matrix a{.starts = {0}};
  io::reserve_to_fill(a.columns, entries_a_row * order);
  io::reserve_to_fill(a.values, entries_a_row * order);
  const auto add_row = [&](std::vector<Index>& columns) {
    const Index row = std::ssize(a.starts) - 1;
    std::sort(columns.begin(), columns.end());
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    for (const Index column : columns) {
      const Index pair = order * (1 + std::max(row, column)) + std::min(row, column);
      a.columns.push_back(static_cast<std::int32_t>(column));
      a.values.push_back(static_cast<float>(arrays::noise(seed, pair)));
    }
    a.starts.push_back(std::ssize(a.values));
  };
  settings.text("pattern") == "mesh" ? mesh_rows(order, add_row)
                                     : scattered_rows(order, seed, add_row);
  std::vector<float> x(order);
  for (Index i = 0; i < order; ++i) x[i] = static_cast<float>(std::abs(arrays::noise(seed, i)));
  return make_state(settings, std::move(a), std::move(x));
}

void save(const State& state, const kit::Write& write) {
  io::write_value(static_cast<std::uint32_t>(state.order()), write);
  io::write_array(state.y, write);
}

kit::Difference compare(const State& result, const State& reference) {
  return parboil::first_difference("y", result.y, reference.y, tolerance);
}

kit::Difference reference(const State& state, const std::string& path) {
  io::BinaryFile file(path);
  const auto count = file.value<std::uint32_t>("the number of values");
  const std::vector<float> expected = file.finite_floats(count, "the values");
  file.finish();
  return parboil::first_difference("y", state.y, expected, tolerance);
}

/// A product has to read a value and a column for each entry, and a start, x and y for each row.
double bytes_a_product(const State& state) {
  return static_cast<double>(8 * state.entries() + 12 * state.order());
}

kit::Figures figures(const State& state, double seconds) {
  const double giga_products = static_cast<double>(state.products) / seconds / 1e9;
  return {{"order", state.order()},
          {"entries", state.entries()},
          {"sum", parboil::finite_sum("y", state.y)},
          {"gigaflops", 2 * static_cast<double>(state.entries()) * giga_products},
          {"gigabytes_per_second", bytes_a_product(state) * giga_products}};
}

kit::Workload workload(const State& state) {
  const double bytes = bytes_a_product(state);
  const auto products = static_cast<double>(state.products);
  return {.core_seconds = products * bytes / 2e10,
          .most_cores = 1 + bytes / 3e5,
          .gpu_seconds = products * (3e-6 + bytes / 2.5e12),
          .copied_bytes = bytes};
}

kit::Region extent(const State& state) { return arrays::folded_extent(state.order()); }

visual::Image picture(const State& state, const kit::Window& window) {
  return arrays::folded_picture(window, state.order(), [&](Index row) { return state.y[row]; });
}

}  // namespace

kit::App app() {
  return kit::make_app<State>({
      .name = "spmv",
      .summary = "Multiplies a sparse matrix by a vector, 50 times",
      .collection = "parboil",
      .options = {{.name = "size",
                   .help = "Order of a generated matrix",
                   .preset = "1138",
                   .without_input = true},
                  {.name = "pattern",
                   .type = kit::Option::Type::text,
                   .help = "Where a generated matrix has its entries",
                   .preset = "mesh",
                   .choices = {"mesh", "scattered"},
                   .without_input = true},
                  {.name = "seed",
                   .help = "Seed of a generated problem",
                   .preset = "1",
                   .least = 0,
                   .without_input = true},
                  {.name = "steps", .help = "How often the product is made", .preset = "50"},
                  {.name = "tile", .help = "Rows of a task (default: by the size)"}},
      .sets = {{"tiny", {{"size", "391"}, {"steps", "17"}, {"tile", "100"}}},
               {"small", {{"size", "1138"}}},
               {"large", {{"size", "146689"}}}},
      .inputs = {"A, in Matrix Market", "x, as raw floats"},
      .load = load,
      .generate = generate,
      .variants = parboil::variants<State>(
          {.what_is_tuned =
               "Rows that share windows of x on cores, threads that share rows on a GPU",
           .tuned = run_tuned,
           .base = run_base,
           .omp = run_omp,
           .seq = run_seq,
           .warm_up = warm_up,
           .workload = workload}),
      .figures = figures,
      .compare = compare,
      .reference = reference,
      .formats = {{".*", save}},
      .extent = extent,
      .picture = picture,
  });
}

}  // namespace tessera::apps::spmv
