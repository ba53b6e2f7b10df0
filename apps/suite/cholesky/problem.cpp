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
  settings.require_memory(dense::HostMatrix::bytes(order, order),
                          fmt::format("a dense matrix of order {}", order));
}

State zero_matrix(const kit::Settings& settings, Index order) {
  const Index tile = settings.has("tile") ? settings.integer("tile") : 0;
  if (tile != 0 && order > tile * most_tiles_across) {
    throw OptionError(fmt::format("--tile {} is too small for order {}: the least is {}", tile,
                                  order, (order - 1) / most_tiles_across + 1));
  }
  return {.matrix = {order, order}, .tile = tile};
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
  const std::vector<io::mtx::Entry> entries = io::mtx::read_symmetric(reader);

  // A matrix that is bound to fail is cut to the part that decides where. So a short file cannot
  // claim gigabytes and minutes with its size line alone.
  std::vector<Index> lines = lines_of_reachable_diagonal(header, entries);
  State state = zero_matrix(settings, std::ssize(lines));
  state.file = file.name();
  state.diagonal_lines = std::move(lines);
  const dense::View a = state.matrix.view();
  for (const io::mtx::Entry& entry : entries) {
    if (entry.row < a.rows()) a(entry.row, entry.col) = entry.value;
  }
  return state;
}

State generate(const kit::Settings& settings) {
  const Index order = settings.has("size") ? settings.integer("size") : default_order;
  require_room(settings, order);
  State state = zero_matrix(settings, order);
  // The random part's eigenvalues lie within about 1.16 sqrt(order) of 0 (Wigner's semicircle). A
  // diagonal only a little larger keeps the matrix definite, and lets every update matter.
  const double diagonal = 2 * std::sqrt(static_cast<double>(order)) + 1;
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  const dense::View a = state.matrix.view();
  dense::for_each_column(order, order, [=](Index col) {
    a(col, col) = diagonal;
    for (Index row = col + 1; row < order; ++row)
      a(row, col) = arrays::noise(seed, col * order + row);
  });
  return state;
}

std::vector<double> least_roots(const State& problem) {
  constexpr double roundings = 4;
  const double share = std::sqrt(roundings * std::numeric_limits<double>::epsilon());
  const dense::ConstView a = problem.matrix.view();
  std::vector<double> roots(problem.order());
  for (Index j = 0; j < problem.order(); ++j) roots[j] = share * std::sqrt(std::max(a(j, j), 0.0));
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
