// The tables of kernels: those of one run, and the differences between two.
#pragma once

#include <plot/plot.hpp>

#include "model/scene.hpp"

namespace tessera::viewer {

/// Rows that a click on a heading sorts. It draws only those in sight.
class SortedTable {
 public:
  struct Cell {
    std::string text;
    double value = 0;  ///< Sorting goes by this, and then by the text.
  };
  struct Row {
    std::size_t item;
    std::uint32_t colour;
    std::vector<Cell> cells;
  };

  /// The first `text_columns` are aligned left. Returns the item that was clicked, if one was.
  std::optional<std::size_t> draw(std::span<const char* const> headings, int text_columns,
                                  int first_sorted_by, float width, std::size_t chosen_item);
  void assign(std::vector<Row> rows);
  [[nodiscard]] bool empty() const { return rows_.empty(); }

 private:
  void sort();

  std::vector<Row> rows_;
  bool is_sorted_ = false;
};

/// Each of these fills the rest of the present panel.
class Tables {
 public:
  /// With the histogram of the chosen kernel.
  void draw_kernels(Scene& scene);
  void draw_comparison(Scene& scene);

 private:
  const Run* listed_ = nullptr;
  std::size_t chosen_ = 0;
  SortedTable kernels_;
  SortedTable differences_;
  Latest<std::vector<plot::Plot>> histogram_;
};

}  // namespace tessera::viewer
