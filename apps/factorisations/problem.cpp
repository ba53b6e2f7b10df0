// The options, and where the matrix comes from: a file, or a generator.
#include <fmt/core.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <cmath>
#include <dense/picture.hpp>
#include <factorisations/problem.hpp>
#include <io/mtx.hpp>
#include <io/npy.hpp>
#include <tessera/detail/rounding.hpp>
#include <tessera/error.hpp>

namespace tessera::factorisations {
namespace {

using dense::Fill;

constexpr Index default_size = 2000;
/// BLAS counts rows and columns in `int`.
constexpr Index longest_side = Index{1} << 30U;
/// Steps times strips. It keeps the tasks to a number that ends in minutes.
constexpr Index most_updates = Index{1} << 24U;

/// Refuses a shape that cannot be factorised here. `extra` is the bytes that reading takes.
void require_room(const kit::Settings& settings, Index rows, Index cols, double extra = 0) {
  const std::string what = fmt::format("a dense {} x {} matrix", rows, cols);
  if (rows == 0 || cols == 0) throw Error(what + " is empty");
  if (std::max(rows, cols) > longest_side)
    throw Error(fmt::format("{} has a side longer than {}", what, longest_side));
  const double bytes = dense::HostMatrix::bytes(rows, cols);
  if (settings.ranks > 1 && !(settings.needs_result && settings.rank == 0))
    return require_memory(bytes / settings.ranks + extra, "a rank's part of " + what);
  require_memory(bytes + extra, what);
  settings.require_memory(bytes, what);
}

State make_state(const kit::Settings& settings, Index rows, Index cols, Fill fill) {
  State state{.rows = rows,
              .cols = cols,
              .tile = settings.integer_or("tile", 0),
              .panels = settings.text("panels"),
              .pins = settings.text("host-memory") == "pinned",
              .output = settings.text("write")};
  if (state.tile != 0 &&
      detail::divide_up(state.depth(), state.tile) * detail::divide_up(cols, state.tile) >
          most_updates) {
    throw OptionError(
        fmt::format("--tile {} is too small for a {} x {} matrix: it makes millions of tasks",
                    state.tile, rows, cols));
  }
  if (settings.ranks == 1) {
    state.matrix = dense::filled(rows, cols, fill);
    return state;
  }
  state.spread = std::move(fill);
  state.is_gathered = settings.needs_result;
  if (settings.needs_result && settings.rank == 0) state.matrix = {rows, cols};
  return state;
}

State load_npy(const kit::Settings& settings) {
  io::NpyFile file(settings.inputs.at(0));
  if (file.shape().size() != 2)
    file.fail(
        fmt::format("its shape is {}, and a matrix has two axes", io::format_shape(file.shape())));
  const Index rows = file.shape()[0];
  const Index cols = file.shape()[1];
  try {
    require_room(settings, rows, cols, static_cast<double>(file.size()) * sizeof(double));
  } catch (const Error& error) {
    file.fail(error.what());
  }
  return make_state(
      settings, rows, cols,
      [values = file.read<double>(), cols](std::span<double> run, Index top, Index col) {
        for (Index i = 0; i < std::ssize(run); ++i) run[i] = values[(top + i) * cols + col];
      });
}

State load_mtx(const kit::Settings& settings) {
  using io::mtx::Entry;
  const io::TextFile file(settings.inputs.at(0));
  io::mtx::Reader reader(file);
  const io::mtx::Header& header = reader.header();
  try {
    require_room(settings, header.rows, header.cols);
  } catch (const Error& error) {
    reader.fail(header.size_line, error.what());
  }
  const bool is_by_columns = header.dense && header.symmetry == io::mtx::Symmetry::general;
  std::vector<Entry> entries = is_by_columns ? reader.entries() : io::mtx::read_by_rows(reader);
  if (!is_by_columns) std::ranges::stable_sort(entries, {}, &Entry::col);
  // A matrix starts as zeros.
  return make_state(
      settings, header.rows, header.cols,
      [entries = std::move(entries)](std::span<double> run, Index top, Index col) {
        for (const Entry& entry : std::ranges::equal_range(entries, col, {}, &Entry::col)) {
          if (entry.row >= top && entry.row < top + std::ssize(run))
            run[entry.row - top] = entry.value;
        }
      });
}

State load(const kit::Settings& settings) {
  return io::is_npy(settings.inputs.at(0)) ? load_npy(settings) : load_mtx(settings);
}

Fill from_formula(auto element) {
  return [element](std::span<double> run, Index top, Index col) {
    for (Index i = 0; i < std::ssize(run); ++i) run[i] = element(top + i, col);
  };
}

Fill generator(const std::string& kind, Index rows, Index cols, std::uint64_t seed) {
  const auto uniform = [=](Index i, Index j) { return arrays::noise(seed, j * rows + i); };
  if (kind == "graded") {
    const auto exponent = [=](Index position, double most) {
      return static_cast<int>(most * arrays::noise(~seed, position));
    };
    return from_formula([=](Index i, Index j) {
      return std::ldexp(uniform(i, j), exponent(i, 100) + exponent(rows + j, 700));
    });
  }
  if (kind == "singular")
    return from_formula(
        [=](Index i, Index j) { return j == std::min(rows, cols) / 2 ? 0 : uniform(i, j); });
  if (kind == "hilbert")
    return from_formula([](Index i, Index j) { return 1 / static_cast<double>(i + j + 1); });
  if (kind == "wilkinson")
    return from_formula([=](Index i, Index j) {
      return i == j || j == cols - 1 ? 1 : i > j ? -1 : 0;
    });
  return from_formula(uniform);
}

State generate(const kit::Settings& settings) {
  const Index cols = settings.integer_or("size", default_size);
  const Index rows = settings.integer_or("rows", cols);
  require_room(settings, rows, cols);
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  return make_state(settings, rows, cols, generator(settings.text("matrix"), rows, cols, seed));
}

}  // namespace

double flops(Method method, const State& state) {
  const auto shorter = static_cast<double>(state.depth());
  const auto longer = static_cast<double>(std::max(state.rows, state.cols));
  return (method == Method::lu ? 1 : 2) * shorter * shorter * (longer - shorter / 3);
}

kit::Workload workload(Method method, const State& state) {
  constexpr double loading_cusolver = 0.3;  // Seconds.
  constexpr double seconds_a_column = 5e-6;
  return {.core_seconds = flops(method, state) / 3.5e10,
          .gpu_seconds = loading_cusolver + flops(method, state) / 4e13 +
                         seconds_a_column * static_cast<double>(state.depth()),
          .copied_bytes = dense::HostMatrix::bytes(state.rows, state.cols)};
}

kit::AppOf<State> common_app(const std::vector<std::string>& outputs) {
  using Type = kit::Option::Type;
  return {.collection = "dense",
          .options = {{.name = "size",
                       .help = "Columns of a generated matrix (default: 2000)",
                       .without_input = true},
                      {.name = "rows",
                       .help = "Rows of a generated matrix (default: as many)",
                       .without_input = true},
                      {.name = "matrix",
                       .type = Type::text,
                       .help = "Kind of a generated matrix",
                       .preset = "uniform",
                       .choices = {"uniform", "graded", "singular", "hilbert", "wilkinson"},
                       .without_input = true},
                      {.name = "seed",
                       .help = "Seed of a generated matrix",
                       .preset = "1",
                       .least = 0,
                       .without_input = true},
                      {.name = "tile", .help = "Columns of a strip (default: by the size)"},
                      {.name = "panels",
                       .type = Type::text,
                       .help = "Where panels are factorised",
                       .preset = "auto",
                       .choices = {"auto", "cores", "gpu", "any"}},
                      {.name = "host-memory",
                       .type = Type::text,
                       .help = "What a GPU copies the matrix from",
                       .preset = "pinned",
                       .choices = {"pinned", "ordinary"}},
                      {.name = "write",
                       .type = Type::text,
                       .help = "What --output holds",
                       .preset = "packed",
                       .choices = outputs}},
          .sets = {{"tiny", {{"size", "75"}, {"rows", "91"}, {"tile", "20"}}},
                   {"small", {{"size", "2000"}}},
                   {"large", {{"size", "8192"}}}},
          .inputs = {"a Matrix Market or .npy file"},
          .load = load,
          .generate = generate,
          .extent = [](const State& state) { return kit::Region{0, 0, state.cols, state.rows}; },
          .picture =
              [](const State& state, const kit::Window& window) {
                return dense::picture(state.matrix.view(), dense::SpreadMatrix::Shape::full,
                                      window);
              }};
}

}  // namespace tessera::factorisations
