// Where the matrix comes from: a file, or a generator.
#include <fmt/format.h>

#include <arrays/noise.hpp>
#include <cmath>
#include <io/mtx.hpp>
#include <limits>
#include <tessera/error.hpp>

#include "cholesky.hpp"

namespace tessera::apps::cholesky {
namespace {

constexpr Index default_order = 2000;
/// The tasks number (order / tile)³ / 6. Past this many tiles across, they would take hours.
constexpr Index most_tiles_across = 2048;

void require_room(const kit::Settings& settings, Index order) {
  if (settings.ranks > 1 && !(settings.needs_result && settings.rank == 0)) {
    return require_memory(dense::HostMatrix::bytes(order, order) / settings.ranks,
                          fmt::format("a rank's part of a dense matrix of order {}", order));
  }
  settings.require_memory(dense::HostMatrix::bytes(order, order),
                          fmt::format("a dense matrix of order {}", order));
}

State zero_matrix(const kit::Settings& settings, Index order) {
  const Index tile = settings.integer_or("tile", 0);
  if (tile != 0 && order > tile * most_tiles_across) {
    throw OptionError(fmt::format("--tile {} is too small for order {}: the least is {}", tile,
                                  order, (order - 1) / most_tiles_across + 1));
  }
  State state{.tile = tile};
  if (settings.ranks == 1 || (settings.needs_result && settings.rank == 0))
    state.matrix = {order, order};
  if (settings.ranks > 1)
    state.spread =
        std::make_shared<Spread>(Spread{.order = order, .is_gathered = settings.needs_result});
  return state;
}

/// The line of each diagonal entry, up to the first that is absent or not positive. No pivot is
/// larger than its diagonal entry, so the factorisation cannot get past that one.
std::vector<Index> lines_of_reachable_diagonal(const io::mtx::Header& header,
                                               const std::vector<io::mtx::Entry>& sorted) {
  std::vector<Index> lines;
  for (const io::mtx::Entry& entry : sorted) {
    if (entry.row != entry.col || entry.row != std::ssize(lines)) continue;
    lines.push_back(entry.line);
    if (entry.value <= 0) return lines;
  }
  if (std::ssize(lines) < header.rows) lines.push_back(header.size_line);
  return lines;
}

}  // namespace

State load(const kit::Settings& settings) {
  const io::TextFile file(settings.inputs.at(0));
  io::mtx::Reader reader(file);
  const io::mtx::Header& header = reader.header();
  try {
    if (header.rows == header.cols) require_room(settings, header.rows);
  } catch (const Error& error) {
    reader.fail(header.size_line, error.what());
  }
  std::vector<io::mtx::Entry> entries = io::mtx::read_symmetric(reader);

  // A matrix that is bound to fail is cut to the part that decides where. So a short file cannot
  // claim gigabytes and minutes with its size line alone.
  std::vector<Index> lines = lines_of_reachable_diagonal(header, entries);
  State state = zero_matrix(settings, std::ssize(lines));
  state.file = file.name();
  state.diagonal_lines = std::move(lines);
  std::erase_if(entries, [&](const io::mtx::Entry& entry) { return entry.row >= state.order(); });
  if (state.spread) {
    state.spread->fill = [entries = std::move(entries)](dense::Part& part) {
      for (const io::mtx::Entry& entry : entries) {
        if (double* element = part.find(entry.row, entry.col)) *element = entry.value;
      }
    };
    return state;
  }
  const dense::View a = state.matrix.view();
  for (const io::mtx::Entry& entry : entries) a(entry.row, entry.col) = entry.value;
  return state;
}

State generate(const kit::Settings& settings) {
  const Index order = settings.integer_or("size", default_order);
  require_room(settings, order);
  State state = zero_matrix(settings, order);
  // The random part's eigenvalues lie within about 1.16 sqrt(order) of 0 (Wigner's semicircle). A
  // diagonal only a little larger keeps the matrix definite, and lets every update matter.
  const double diagonal = 2 * std::sqrt(static_cast<double>(order)) + 1;
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const auto fill = [=](std::span<double> run, Index top, Index col) {
    for (Index row = std::max(top, col); row < top + std::ssize(run); ++row)
      run[row - top] = row == col ? diagonal : arrays::noise(seed, col * order + row);
  };
  if (state.spread) {
    state.spread->fill = [=](dense::Part& part) { part.for_each_run(fill); };
    return state;
  }
  const dense::View a = state.matrix.view();
  dense::for_each_column(order, order, [=](Index col) {
    fill({&a(0, col), static_cast<std::size_t>(order)}, 0, col);
  });
  return state;
}

double least_root(double entry) {
  constexpr double roundings = 4;
  return std::sqrt(roundings * std::numeric_limits<double>::epsilon()) *
         std::sqrt(std::max(entry, 0.0));
}

bool is_lost(double root, double least, bool tile_is_refused) {
  return root <= least || (!tile_is_refused && std::isnan(root));
}

std::vector<double> least_roots(const State& problem) {
  const dense::ConstView a = problem.matrix.view();
  std::vector<double> roots(problem.order());
  for (Index j = 0; j < problem.order(); ++j) roots[j] = least_root(a(j, j));
  return roots;
}

void fail_at_pivot(const State& state, Index column) {
  const std::string place =
      state.file.empty() ? "" : fmt::format("{}:{}: ", state.file, state.diagonal_lines.at(column));
  throw Error(
      fmt::format("{}the matrix is not positive definite: the pivot of column {} is not positive, "
                  "or is lost in rounding",
                  place, column + 1));
}

}  // namespace tessera::apps::cholesky
