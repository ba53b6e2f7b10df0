// Puts the entries of a file in order: folded into one triangle, or all of them by rows.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <io/mtx.hpp>
#include <tuple>

namespace tessera::io::mtx {
namespace {

/// How far a(i,j) and a(j,i) may differ, relative to sqrt(a(i,i) a(j,j)). It admits a symmetric
/// matrix whose triangles were computed or printed separately, and rounded differently.
constexpr double symmetry_tolerance = 1e-12;

/// The column, then the row, of the entry or of its mirror image, whichever is in the lower
/// triangle.
std::pair<std::int32_t, std::int32_t> folded(const Entry& entry) {
  return std::minmax(entry.row, entry.col);
}

/// Puts an entry just before its mirror image, and repeats together in the file's order. Files have
/// long runs that are in order already, on which a merge sort is quick.
void sort_by_position(std::vector<Entry>& entries) {
  const auto key = [](const Entry& entry) {
    const auto [col, row] = folded(entry);
    return (std::int64_t{col} << 32) + 2 * std::int64_t{row} + (entry.row < entry.col ? 1 : 0);
  };
  if (!std::ranges::is_sorted(entries, {}, key)) std::ranges::stable_sort(entries, {}, key);
}

std::string describe(const Entry& entry) {
  return fmt::format("entry ({}, {}) on line {} is {}", entry.row + 1, entry.col + 1, entry.line,
                     entry.value);
}

/// Some programs add repeated entries and others keep the last, so neither is a safe guess.
void refuse_repeats(const Reader& reader, const std::vector<Entry>& sorted) {
  const auto first = std::ranges::adjacent_find(
      sorted, [](const Entry& a, const Entry& b) { return a.row == b.row && a.col == b.col; });
  if (first == sorted.end()) return;
  reader.fail(first[1].line,
              fmt::format("entry ({}, {}) was already given on line {}; add them up, or keep one",
                          first->row + 1, first->col + 1, first->line));
}

double diagonal_entry(const std::vector<Entry>& sorted, std::int32_t index) {
  const std::pair position(index, index);
  const auto found = std::ranges::lower_bound(sorted, position, {}, folded);
  return found != sorted.end() && folded(*found) == position ? found->value : 0;
}

void refuse_asymmetry(const Reader& reader, const std::vector<Entry>& sorted) {
  const bool mirrors_are_implied = reader.header().symmetry == Symmetry::symmetric;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const Entry& entry = sorted[i];
    const bool paired = i + 1 < sorted.size() && folded(sorted[i + 1]) == folded(entry);
    if (!paired && (mirrors_are_implied || entry.row == entry.col)) continue;
    const Entry mirror = paired ? sorted[++i] : Entry{.row = entry.col, .col = entry.row};
    if (entry.value == mirror.value) continue;
    const double scale = std::sqrt(std::abs(diagonal_entry(sorted, entry.row))) *
                         std::sqrt(std::abs(diagonal_entry(sorted, entry.col)));
    if (std::abs(entry.value - mirror.value) <= symmetry_tolerance * scale) continue;
    const std::string other =
        paired ? describe(mirror)
               : fmt::format("there is no entry ({}, {})", mirror.row + 1, mirror.col + 1);
    reader.fail(entry.line,
                fmt::format("the matrix is not symmetric: {}, but {}", describe(entry), other));
  }
}

}  // namespace

std::vector<Entry> read_symmetric(Reader& reader) {
  const Header& header = reader.header();
  if (header.rows != header.cols) {
    reader.fail(header.size_line, fmt::format("the matrix is not square: it has {} rows and {} "
                                              "columns",
                                              header.rows, header.cols));
  }
  if (header.symmetry == Symmetry::skew_symmetric) {
    reader.fail(header.banner_line, "the matrix is not symmetric: it is skew-symmetric");
  }
  std::vector<Entry> entries = reader.entries();
  sort_by_position(entries);
  refuse_repeats(reader, entries);
  refuse_asymmetry(reader, entries);

  const auto mirrors = std::ranges::unique(entries, {}, folded);
  entries.erase(mirrors.begin(), mirrors.end());
  for (Entry& entry : entries) std::tie(entry.col, entry.row) = folded(entry);
  return entries;
}

std::vector<Entry> read_by_rows(Reader& reader) {
  const Symmetry symmetry = reader.header().symmetry;
  std::vector<Entry> entries =
      symmetry == Symmetry::symmetric ? read_symmetric(reader) : reader.entries();
  const std::size_t stored = symmetry == Symmetry::general ? 0 : entries.size();
  for (std::size_t i = 0; i < stored; ++i) {
    const Entry entry = entries[i];
    const double value = symmetry == Symmetry::symmetric ? entry.value : -entry.value;
    if (entry.row != entry.col) entries.push_back({entry.col, entry.row, value, entry.line});
  }
  const auto key = [](const Entry& entry) { return (std::int64_t{entry.row} << 32) + entry.col; };
  if (!std::ranges::is_sorted(entries, {}, key)) std::ranges::stable_sort(entries, {}, key);
  refuse_repeats(reader, entries);
  return entries;
}

}  // namespace tessera::io::mtx
