#include "bench/driver/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <utility>

namespace bench {
namespace {

std::string text_of(double figure) {
  if (std::isnan(figure)) return "-";
  const double size = std::abs(figure);
  if (size >= 100) return fmt::format("{:.0f}", figure);
  if (size >= 10) return fmt::format("{:.1f}", figure);
  return fmt::format("{:.{}f}", figure, size >= 0.1 ? 2 : 3);
}

Words texts_of(const Figures& figures) {
  Words cells(figures.size());
  std::ranges::transform(figures, cells.begin(), text_of);
  return cells;
}

}  // namespace

Figures operator/(Figures a, const Figures& b) {
  std::ranges::transform(a, b, a.begin(), std::divides{});
  return a;
}

Figures operator-(Figures a, const Figures& b) {
  std::ranges::transform(a, b, a.begin(), std::minus{});
  return a;
}

Figures lesser(Figures a, const Figures& b) {
  std::ranges::transform(a, b, a.begin(), [](double x, double y) { return std::fmin(x, y); });
  return a;
}

Table::Table(std::string title, Words columns, Tally& tally)
    : title_(std::move(title)), columns_(std::move(columns)), tally_(tally) {}

void Table::row(const std::string& label, const Figures& figures) {
  print(label, figures, texts_of(figures));
}

void Table::at_most(const std::string& label, const Figures& figures, double limit) {
  target(fmt::format("**{}** ≤ {:.3g}", label, limit), figures, limit, true);
}

void Table::at_least(const std::string& label, const Figures& figures, double limit) {
  target(fmt::format("**{}** ≥ {:.3g}", label, limit), figures, limit, false);
}

void Table::target(const std::string& label, const Figures& figures, double limit,
                   bool is_ceiling) {
  Words cells = texts_of(figures);
  for (std::size_t i = 0; i < figures.size(); ++i) {
    if (std::isnan(figures[i])) continue;
    const bool met = is_ceiling ? figures[i] <= limit : figures[i] >= limit;
    ++(met ? tally_.met : tally_.missed);
    cells[i] += met ? " ok" : " MISS";
  }
  print(label, figures, cells);
}

void Table::print(const std::string& label, const Figures& figures, const Words& cells) {
  if (std::ranges::all_of(figures, [](double figure) { return std::isnan(figure); })) return;
  if (!std::exchange(started_, true)) {
    fmt::print("\n| {} | {} |\n| --- | {} |\n", title_, fmt::join(columns_, " | "),
               fmt::join(Words(columns_.size(), "--:"), " | "));
  }
  fmt::print("| {} | {} |\n", label, fmt::join(cells, " | "));
  static_cast<void>(std::fflush(stdout));
}

}  // namespace bench
