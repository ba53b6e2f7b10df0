// Where a system comes from, files or a generator, and why it could not be solved.
#include <fmt/format.h>

#include <algorithm>
#include <arrays/noise.hpp>
#include <io/mtx.hpp>
#include <io/npy.hpp>
#include <limits>
#include <tessera/error.hpp>

#include "jacobi.hpp"

namespace tessera::apps::jacobi {
namespace {

constexpr Index default_order = 2000;
constexpr Index default_sparse_order = 1'000'000;
/// With no --steps, the iteration gives up after so many, or after so many without a new low.
constexpr std::int64_t most_iterations = 100'000'000;
constexpr std::int64_t patience = 20'000;
/// An iteration may go astray for a while before it converges, but not by this factor.
constexpr double most_passing_rise = 1e3;
/// More bands than this would take longer to link than to sweep.
constexpr Index most_bands = 4096;

/// This rank will write one in `sharers` of the entries.
System empty_system(const kit::Settings& settings, Index order, Index entries, bool sparse,
                    int sharers = 1) {
  const double bytes_an_entry = sizeof(double) + (sparse ? sizeof(std::int32_t) : 0);
  const double bytes = bytes_an_entry * static_cast<double>(entries) / sharers +
                       (sizeof(Row) + 4 * sizeof(double)) * static_cast<double>(order);
  // The copy that --check keeps shares the matrix.
  settings.require_memory(settings.check ? bytes / 2 : bytes,
                          fmt::format("a system of order {} with {} entries", order, entries));
  System system{.rows = std::vector<Row>(order), .storage = {entries, 1}};
  if (sparse) {
    system.column_storage = std::make_unique_for_overwrite<std::int32_t[]>(entries);
    system.columns = {system.column_storage.get(), static_cast<std::size_t>(entries)};
  } else {
    system.reach = order;
    for (Index row = 0; row < order; ++row) system.rows[row].end = (row + 1) * order;
  }
  return system;
}

std::string zero_diagonal(Index row) {
  return fmt::format(
      "the diagonal is zero in row {}, and Jacobi's iteration divides by it. "
      "Reorder the equations",
      row + 1);
}

System read_npy_matrix(const kit::Settings& settings, const std::string& path) {
  io::NpyFile file(path);
  const io::Shape& shape = file.shape();
  if (shape.size() != 2 || shape[0] != shape[1] || file.size() == 0)
    file.fail(fmt::format("the shape is {}, but A has to be square", io::format_shape(shape)));
  System system = empty_system(settings, shape[0], file.size(), false);
  const std::span values = system.storage.elements().first(file.size());
  file.read(values);
  for (Index row = 0; row < shape[0]; ++row) {
    system.rows[row].diagonal = values[row * shape[0] + row];
    if (system.rows[row].diagonal == 0) file.fail(zero_diagonal(row) + " (rows count from 1)");
  }
  return system;
}

System read_mtx_matrix(const kit::Settings& settings, const std::string& path) {
  const io::TextFile file(path);
  io::mtx::Reader reader(file);
  const io::mtx::Header& header = reader.header();
  const Index order = header.rows;
  if (header.cols != order) {
    reader.fail(header.size_line,
                fmt::format("the matrix is not square ({} x {})", order, header.cols));
  }
  const std::vector<io::mtx::Entry> entries = io::mtx::read_by_rows(reader);
  // Before anything of the claimed order is allocated, which a short file then cannot ask for.
  std::vector<double> diagonal;
  for (const io::mtx::Entry& entry : entries) {
    if (entry.row != entry.col || entry.row != std::ssize(diagonal)) continue;
    if (entry.value == 0) reader.fail(entry.line, zero_diagonal(entry.row));
    diagonal.push_back(entry.value);
  }
  if (std::ssize(diagonal) < order)
    reader.fail(header.size_line, zero_diagonal(std::ssize(diagonal)));

  const bool sparse = std::ssize(entries) < order * order;
  System system = empty_system(settings, order, std::ssize(entries), sparse);
  const std::span values = system.storage.elements();
  for (Index index = 0; const io::mtx::Entry& entry : entries) {
    values[index] = entry.value;
    if (sparse) system.columns[index] = entry.col;
    system.rows[entry.row] = {.diagonal = diagonal[entry.row], .end = ++index};
    system.reach = std::max<Index>(system.reach, std::abs(entry.row - entry.col));
  }
  return system;
}

std::vector<double> read_vector(const std::string& path, Index order) {
  const auto wrong_shape = [&](const io::Shape& shape) {
    return fmt::format("the shape is {}, but b has to be one row or column of {}, as A is {} x {}",
                       io::format_shape(shape), order, order, order);
  };
  if (io::is_npy(path)) {
    io::NpyFile file(path);
    if (file.size() != order || (order > 1 && std::ranges::max(file.shape()) != order))
      file.fail(wrong_shape(file.shape()));
    return file.read<double>();
  }
  const io::TextFile file(path);
  io::mtx::Reader reader(file);
  const io::mtx::Header& header = reader.header();
  if (std::min(header.rows, header.cols) != 1 || std::max(header.rows, header.cols) != order)
    reader.fail(header.size_line, wrong_shape({header.rows, header.cols}));
  std::vector<double> b(order);
  for (const io::mtx::Entry& entry : io::mtx::read_by_rows(reader))
    b[entry.row + entry.col] = entry.value;
  return b;
}

Index tile_of(const kit::Settings& settings) { return settings.integer_or("tile", 0); }

State state_of(const kit::Settings& settings, System system) {
  const Index order = system.order();
  const Index tile = tile_of(settings);
  if (tile != 0 && order > tile * most_bands) {
    throw OptionError(fmt::format("--tile {} is too small for order {}: the least is {}", tile,
                                  order, (order - 1) / most_bands + 1));
  }
  const double tolerance = settings.real("tolerance");
  double greatest = std::numeric_limits<double>::min();
  for (const Row& row : system.rows) greatest = std::max(greatest, std::abs(row.b));
  system.scale = std::ldexp(1.0, -std::ilogb(greatest));

  const bool counted = settings.has("steps");
  return {.system = std::make_shared<const System>(std::move(system)),
          .limits = {.tolerance = tolerance,
                     .most_iterations = counted ? settings.integer("steps") : most_iterations,
                     .patience = counted ? std::numeric_limits<std::int64_t>::max() : patience},
          .must_converge = !counted,
          .tile = tile,
          .iterates = {std::vector<double>(order), std::vector<double>(order)}};
}

/// The neighbours of a cell in a cube that is numbered row by row, sorted, with the cell itself.
std::vector<Index> seven_point_offsets(Index order) {
  const Index side = std::max<Index>(std::llround(std::cbrt(static_cast<double>(order))), 2);
  return {-side * side, -side, -1, 0, 1, side, side * side};
}

/// The greatest change that one more iteration would make to x, over that of the first. Unlike the
/// residual, it does not depend on the scale of each equation.
double growth_of_changes(const State& state) {
  double first = 0;
  double last = 0;
  for (std::size_t i = 0; const Row& row : state.system->rows) {
    first = std::max(first, std::abs(row.b / row.diagonal));
    last = std::max(last, std::abs(state.iterates[0][i] - state.iterates[1][i]));
    ++i;
  }
  return last / first;
}

}  // namespace

State load(const kit::Settings& settings) {
  const std::string& matrix = settings.inputs.at(0);
  System system =
      io::is_npy(matrix) ? read_npy_matrix(settings, matrix) : read_mtx_matrix(settings, matrix);
  const std::vector<double> b = read_vector(settings.inputs.at(1), system.order());
  for (Index row = 0; row < system.order(); ++row) system.rows[row].b = b[row];
  return state_of(settings, std::move(system));
}

State generate(const kit::Settings& settings) {
  const bool sparse = settings.has("sparse");
  const Index order = settings.has("size") ? settings.integer("size")
                                           : (sparse ? default_sparse_order : default_order);
  const std::vector<Index> offsets = seven_point_offsets(order);
  System system =
      empty_system(settings, order, order * (sparse ? 7 : order), sparse, settings.ranks);
  const auto for_each_entry = [&](Index row, const auto& visit) {
    if (!sparse) {
      for (Index col = 0; col < order; ++col) visit(col);
      return;
    }
    for (const Index offset : offsets) {
      if (row + offset >= 0 && row + offset < order) visit(row + offset);
    }
  };
  for (Index row = 0, end = 0; sparse && row < order; ++row) {
    for_each_entry(row, [&](Index /*col*/) { ++end; });
    system.rows[row].end = end;
    system.reach = offsets.back();
  }

  // With entries of one sign, and a diagonal 1.1 times their sum, an iteration gains about 9%.
  constexpr double dominance = 1.1;
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const Index share = rows_a_rank(system, tile_of(settings), settings.ranks);
  const std::span values = system.storage.elements();
  dense::for_each_column(sparse ? 7 : order, order, [&](Index row) {
    system.rows[row].b = 1 + arrays::noise(~seed, row);
    const bool is_own = row / share == settings.rank;
    if (!is_own && settings.rank != 0) return;
    Index entry = row == 0 ? 0 : system.rows[row - 1].end;
    Index on_diagonal = 0;
    double sum = order == 1 ? 1 : 0;
    for_each_entry(row, [&](Index col) {
      const double value = arrays::noise(seed, entry) / 2 - 1;
      if (col == row) {
        on_diagonal = entry;
      } else {
        sum -= value;
      }
      if (is_own) values[entry] = value;
      if (is_own && sparse) system.columns[entry] = static_cast<std::int32_t>(col);
      ++entry;
    });
    system.rows[row].diagonal = dominance * sum;
    if (is_own) values[on_diagonal] = dominance * sum;
  });
  return state_of(settings, std::move(system));
}

void require_success(const State& state) {
  using Verdict = Progress::Verdict;
  const Progress& progress = state.progress;
  if (progress.verdict == Verdict::converged) return;
  const std::string condition =
      "Jacobi's iteration is sure to converge only if each diagonal entry outweighs the rest of "
      "its row";
  if (!std::isfinite(progress.residual)) {
    throw Error(fmt::format("the iteration diverges: it overflowed in iteration {}. {}",
                            progress.iterations, condition));
  }
  const double rise = std::min(progress.residual, growth_of_changes(state));
  if (progress.verdict == Verdict::diverged ||
      rise > (state.must_converge ? 1 : most_passing_rise)) {
    throw Error(fmt::format(
        "the iteration diverges: after {} iterations the residual is {:.3g} times the first. {}",
        progress.iterations, progress.residual, condition));
  }
  if (!state.must_converge) return;
  throw Error(fmt::format(
      "the iteration does not converge: after {} iterations the residual stays at {:.3g} "
      "or above, and --tolerance is {}. Raise that, or give --steps",
      progress.iterations, progress.lowest, state.limits.tolerance));
}

}  // namespace tessera::apps::jacobi
