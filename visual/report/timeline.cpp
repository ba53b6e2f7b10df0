// The timeline of the page. A small run is drawn task by task. A large one is cut into columns,
// each in the colour that took most of it and as high as the lane was busy, which bounds the size.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <plot/palette.hpp>

#include "coverage.hpp"
#include "parts.hpp"
#include "svg.hpp"
#include "words.hpp"

namespace tessera::report {
namespace {

using analysis::Coverage;
using analysis::duration;
using analysis::label;
using analysis::seconds;
using Node = Trace::Node;
using Time = Trace::Time;

constexpr std::size_t most_exact = 2000;
// With more lanes than this, neighbours share a row.
constexpr std::size_t most_rows = 96;
constexpr std::size_t most_cells = 30'000;  // Rows times columns.
constexpr std::size_t other = plot::Palette::category_count;

/// Gives a row to each stream that was used, each idle worker and each link that was used.
class Rows {
 public:
  struct Row {
    std::string name;
    double lanes;
  };
  static constexpr std::size_t path = 0;

  explicit Rows(const Trace& trace) {
    const Machine& machine = trace.machine();
    std::vector<int> streams(machine.workers.size(), 1);
    const auto has_streams = [](Worker worker) { return worker.info().streams > 1; };
    if (std::ranges::any_of(machine.workers, has_streams)) {
      for (Node id = 0, tasks = trace.task_count(); id < tasks; ++id) {
        const Trace::Task task = trace.task(id);
        int& used = streams[static_cast<std::size_t>(task.worker)];
        used = std::max(used, task.stream + 1);
      }
    }
    std::vector<std::string> names;
    for (std::size_t i = 0; i < streams.size(); ++i) {
      first_lane_.push_back(names.size());
      const std::string name = label(machine.workers[i].name());
      for (int stream = 0; stream < streams[i]; ++stream) {
        names.push_back(streams[i] == 1 ? name : fmt::format("{}/{}", name, stream));
      }
    }
    for (const Trace::Transfer& transfer : trace.transfers()) links_[{transfer.from, transfer.to}];
    const auto memory = [&](int index) {
      return label(machine.memories[static_cast<std::size_t>(index)].name);
    };
    for (auto& [ends, lane] : links_) {
      lane = names.size();
      names.push_back(fmt::format("{} → {}", memory(ends.first), memory(ends.second)));
    }

    lanes_a_row_ = (names.size() + most_rows - 1) / most_rows;
    rows_.push_back({"critical path", 1});
    for (std::size_t lane = 0; lane < names.size(); lane += lanes_a_row_) {
      const std::size_t last = std::min(lane + lanes_a_row_, names.size()) - 1;
      rows_.push_back({last == lane ? names[lane] : fmt::format("{}–{}", names[lane], names[last]),
                       static_cast<double>(last + 1 - lane)});
    }
  }

  [[nodiscard]] const std::vector<Row>& all() const { return rows_; }
  [[nodiscard]] std::size_t of(const Trace::Task& task) const {
    return 1 + (first_lane_[static_cast<std::size_t>(task.worker)] +
                static_cast<std::size_t>(task.stream)) /
                   lanes_a_row_;
  }
  [[nodiscard]] std::size_t of(const Trace::Transfer& transfer) const {
    return 1 + links_.at({transfer.from, transfer.to}) / lanes_a_row_;
  }

 private:
  std::vector<Row> rows_;
  std::vector<std::size_t> first_lane_;  // By worker.
  std::map<std::pair<int, int>, std::size_t> links_;
  std::size_t lanes_a_row_ = 1;
};

class Timeline {
 public:
  Timeline(const analysis::TaskIndex& index, std::span<const std::uint32_t> colours)
      : trace_(index.trace()),
        colours_(colours),
        exact_(timeline_is_exact(trace_)),
        rows_(trace_),
        start_(index.start()),
        span_(static_cast<double>(std::max<Time>(1, index.end() - start_))),
        pitch_(std::clamp(std::floor(560 / row_count()), 13.0, 28.0)),
        columns_(
            std::min(static_cast<std::size_t>(Svg::wide_width), most_cells / rows_.all().size())),
        cells_(rows_.all().size()),
        svg_(Svg::wide, top(cells_.size()) + 26,
             {Svg::wide_left, 0, Svg::wide_width, top(cells_.size())},
             "What each worker ran, over time") {
    svg_.x_axis({plot::Unit::seconds, seconds(start_), seconds(start_) + seconds(span_)}, 11);
    for (std::size_t row = 0; row < cells_.size(); ++row) {
      svg_.rectangle("lane", {Svg::wide_left, top(row), Svg::wide_width, height()});
      svg_.text(row == Rows::path ? "end path" : "end", Svg::wide_left - 8,
                top(row) + height() / 2 + 4, rows_.all()[row].name);
    }
  }

  std::string draw(const analysis::Report& report) && {
    for (const Node id : report.path) add_task(id, Rows::path);
    for (Node id = 0, tasks = trace_.task_count(); id < tasks; ++id) add_task(id, std::nullopt);
    for (const Trace::Transfer& transfer : trace_.transfers()) {
      add(rows_.of(transfer), other, transfer.started, transfer.ended, [&] {
        return fmt::format("{}, {}", analysis::data_size(static_cast<double>(transfer.bytes)),
                           duration(seconds(transfer.ended - transfer.started)));
      });
    }
    if (!exact_) {
      for (std::size_t row = 0; row < cells_.size(); ++row) draw_columns(row);
    }
    return std::move(svg_).finish();
  }

 private:
  [[nodiscard]] double row_count() const { return static_cast<double>(rows_.all().size()); }
  [[nodiscard]] double height() const { return pitch_ - (pitch_ > 16 ? 4 : 2); }
  /// The critical path stands a little apart.
  [[nodiscard]] double top(std::size_t row) const {
    return pitch_ * static_cast<double>(row) + (row == Rows::path ? 2 : 10);
  }
  [[nodiscard]] double column_time() const { return span_ / static_cast<double>(columns_); }

  /// With no row, it goes into its worker's.
  void add_task(Node id, std::optional<std::size_t> row) {
    const Trace::Task task = trace_.task(id);
    if (task.outcome == Trace::Outcome::cancelled) return;
    const std::size_t colour = std::min<std::size_t>(colours_[task.name], other);
    analysis::each_stretch(task, trace_.pauses(id), [&](Time from, Time to) {
      add(row ? *row : rows_.of(task), colour, from, to, [&] {
        return fmt::format("{} #{}, {}{}", label(trace_.name(task.name)), id,
                           duration(seconds(trace_.own_time(id))),
                           task.outcome == Trace::Outcome::failed ? ", failed" : "");
      });
    });
  }

  template <class MakeTip>
  void add(std::size_t row, std::size_t colour, Time from, Time to, MakeTip make_tip) {
    if (!exact_) {
      std::optional<Coverage>& cells = cells_[row][colour];
      if (!cells) cells.emplace(start_, column_time(), columns_);
      cells->add(from, to);
      return;
    }
    const double scale = Svg::wide_width / span_;
    const double width = static_cast<double>(to - from) * scale;
    // A seam parts neighbours where there is room for one, and no task is too thin to see.
    svg_.rectangle(colour_class(colour),
                   {Svg::wide_left + static_cast<double>(std::max<Time>(0, from - start_)) * scale,
                    top(row), width > 2.5 ? width - 0.7 : std::max(width, 0.5), height()},
                   make_tip());
  }

  struct Cell {
    std::size_t colour = 0;
    double height = 0;
    friend bool operator==(Cell, Cell) = default;
  };

  std::vector<Cell> take_cells(std::size_t row) {
    std::vector<Cell> cells(columns_);
    std::vector<double> most(columns_);
    for (std::size_t colour = 0; colour <= other; ++colour) {
      if (!cells_[row][colour]) continue;
      const std::vector<double> times = std::move(*cells_[row][colour]).sums();
      for (std::size_t i = 0; i < columns_; ++i) {
        cells[i].height += height() * times[i] / column_time() / rows_.all()[row].lanes;
        if (times[i] <= most[i]) continue;
        most[i] = times[i];
        cells[i].colour = colour;
      }
    }
    constexpr double rounding_error = 1e-6;
    for (Cell& cell : cells) {
      cell.height =
          cell.height < rounding_error ? 0 : std::clamp(std::round(cell.height), 1.0, height());
    }
    return cells;
  }

  void draw_columns(std::size_t row) {
    const std::vector<Cell> cells = take_cells(row);
    const auto x = [&](std::size_t column) {
      return std::round(Svg::wide_left + Svg::wide_width * static_cast<double>(column) /
                                             static_cast<double>(columns_));
    };
    std::array<std::string, other + 1> paths;
    for (std::size_t first = 0, end = 0; first < columns_; first = end) {
      while (end < columns_ && cells[end] == cells[first]) ++end;
      const auto [colour, tall] = cells[first];
      if (tall == 0) continue;
      paths[colour] +=
          fmt::format("M{} {}v-{}H{}v{}z", x(first), top(row) + height(), tall, x(end), tall);
    }
    for (std::size_t colour = 0; colour <= other; ++colour) {
      if (!paths[colour].empty()) svg_.path("crisp " + colour_class(colour), paths[colour]);
    }
  }

  const Trace& trace_;
  std::span<const std::uint32_t> colours_;
  bool exact_;
  Rows rows_;
  Time start_;
  double span_;
  double pitch_;
  std::size_t columns_;
  std::vector<std::array<std::optional<Coverage>, other + 1>> cells_;  // By row and colour.
  Svg svg_;
};

}  // namespace

bool timeline_is_exact(const Trace& trace) {
  std::size_t boxes = trace.task_count() + trace.transfers().size();
  for (Node id = 0; id < trace.task_count() && boxes <= most_exact; ++id)
    boxes += trace.pauses(id).size();
  return boxes <= most_exact;
}

std::string timeline_svg(const analysis::TaskIndex& index, const analysis::Report& report,
                         std::span<const std::uint32_t> colours) {
  return Timeline(index, colours).draw(report);
}

}  // namespace tessera::report
