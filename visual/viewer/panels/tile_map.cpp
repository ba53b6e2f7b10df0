#include "panels/tile_map.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <map>

#include "words.hpp"

namespace tessera::viewer {
namespace {

using Tally = TileMap::Tally;

/// Everything that shading needs, as a copy for another thread.
struct Job {
  const Run* run;
  const analysis::TaskIndex* index;
  const Cells* cells;
  const Run::Steps* steps;
  Span view;
  Shading shading;
  TileCanvas canvas;
  plot::Palette palette;

  [[nodiscard]] std::vector<Tally> tally() const {
    std::vector<Tally> tallies(cells->areas().size());
    std::vector<std::uint32_t> touched;
    index->each_between(view.from, view.to, [&](Node id, const Trace::Task& task) {
      if (task.started > view.to) return true;
      cells->of_task(id, touched);
      for (const std::uint32_t cell : touched) {
        Tally& sum = tallies[cell];
        ++sum.tasks;
        sum.time += run->trace.own_time(id) / std::ssize(touched);
        if (task.started >= sum.last_start) sum.last = id;
        sum.last_start = std::max(sum.last_start, task.started);
      }
      return true;
    });
    return tallies;
  }

  [[nodiscard]] double amount(const Tally& sum) const {
    return shading == Shading::step ? steps->of_task[sum.last] : static_cast<double>(sum.time);
  }

  TileMap::Shaded operator()() const {
    TileMap::Shaded made{run, tally(), 1e300, 0, {}, {}};
    std::map<int, std::size_t> cells_of_worker;
    for (const Tally& sum : made.tallies) {
      if (sum.tasks == 0) continue;
      ++cells_of_worker[run->trace.task(sum.last).worker];
      made.low = std::min(made.low, amount(sum));
      made.high = std::max(made.high, amount(sum));
    }
    made.low = std::min(made.low, made.high);
    for (const auto& [worker, count] : cells_of_worker) made.workers.push_back(worker);
    std::ranges::sort(made.workers, std::greater(),
                      [&](int worker) { return cells_of_worker[worker]; });

    const bool has_picture = cells->picture() != nullptr;

    std::vector<ImU32> colours;
    colours.reserve(made.tallies.size());
    for (const Tally& sum : made.tallies) {
      if (sum.tasks == 0 || shading == Shading::picture) {
        colours.push_back(ink(palette.grid, has_picture ? 0 : 1));
      } else if (shading == Shading::worker) {
        colours.push_back(ink(category(run->trace.task(sum.last).worker, palette)));
      } else {
        const double place = (amount(sum) - made.low) / std::max(made.high - made.low, 1.0);
        colours.push_back(ink(plot::ramp(place)));
      }
    }
    made.bitmap = canvas.paint(cells->picture(), cells->areas(), colours, ink(palette.surface));
    return made;
  }
};

void draw_map_legend(const Scene& scene, const TileMap::Shaded& shaded, const Cells& cells) {
  const auto& workers = shaded.run->trace.machine().workers;
  switch (scene.shading) {
    case Shading::worker:
      faint("Last run by");
      for (const int i : shaded.workers) {
        ImGui::SameLine(0, px(10));
        const std::string name = analysis::label(workers[i].name());
        const float needed = width_of(name) + px(i != shaded.workers.back() ? 40 : 17);
        if (ImGui::GetContentRegionAvail().x < needed) {
          faint("…");
          break;
        }
        swatch(category(i));
        faint(name);
      }
      break;
    case Shading::time:
      ramp_legend("Time spent  " + duration(static_cast<Time>(shaded.low)),
                  duration(static_cast<Time>(shaded.high)));
      break;
    case Shading::step:
      ramp_legend(fmt::format("Step reached  {:.0f}", shaded.low),
                  fmt::format("{:.0f}", shaded.high));
      break;
    case Shading::picture:
      faint(cells.picture() != nullptr ? "The picture at the end of the run"
                                       : "No picture. Tiles of " + cells.caption());
      break;
  }
}

/// Frames the cells that a task changes and, more faintly, those that it reads.
void mark_task(const TileCanvas& canvas, const Run& run, const Cells& cells, Node task) {
  for (const Trace::Use use : run.trace.uses(task)) {
    const std::uint32_t cell = cells.cell_of(use.tile());
    if (cell == Cells::none || use.mode() != Mode::read) continue;
    const Rect rect = canvas.rect_of(cells.areas()[cell]);
    fill(rect, IM_COL32(255, 255, 255, 70));
    outline(rect, IM_COL32(0, 0, 0, 160), 2);
    outline(rect, IM_COL32(255, 255, 255, 240), 1);
  }
  std::vector<std::uint32_t> touched;
  cells.of_task(task, touched);
  for (const std::uint32_t cell : touched) canvas.mark(cells.areas()[cell], plot::rgb(0xffffff));
}

/// Frames what every worker had in hand at the time under the pointer.
void mark_moment(const TileCanvas& canvas, const Run& run, const Cells& cells, Time time) {
  constexpr int most_lanes = 1024;
  std::vector<std::uint32_t> touched;
  for (int lane = 0; lane < std::min(run.lanes.size(), most_lanes); ++lane) {
    if (run.lanes[lane].is_link()) break;
    const auto span = run.lanes.span_at(lane, time, 0);
    if (!span) continue;
    cells.of_task(span->item, touched);
    for (const std::uint32_t cell : touched) {
      canvas.mark(cells.areas()[cell], category(run.lanes[lane].worker));
    }
  }
}

void follow_pointer(Scene& scene, const TileCanvas& canvas, const Cells& cells,
                    const TileMap::Shaded& shaded) {
  claim("map", canvas.bounds());
  if (!ImGui::IsItemHovered()) return;
  const auto [x, y] = canvas.point_at(ImGui::GetMousePos());
  const auto found = std::ranges::find_if(cells.areas(), [x = x, y = y](const Area& area) {
    return x >= area.left && x < area.right && y >= area.top && y < area.bottom;
  });
  if (found == cells.areas().end()) return;
  const auto cell = static_cast<std::uint32_t>(found - cells.areas().begin());
  const Tally& sum = shaded.tallies[cell];
  scene.pointed_cell = cell;
  if (ImGui::IsItemClicked()) {
    scene.pinned_cell = scene.pinned_cell == cell ? Cells::none : cell;
    if (scene.pinned_cell == cell && sum.tasks > 0) scene.go_to(scene.selected.run, sum.last);
  }
  const Tooltip tooltip;
  heading(tile_label(shaded.run->trace, cells.tile_of(cell)));
  faint(fmt::format("{} in view, {}", analysis::counted(sum.tasks, "task"), duration(sum.time)));
}

}  // namespace

void TileMap::draw(Scene& scene) {
  Run& run = scene.run();
  scene.pointed_cell = Cells::none;
  ImGui::AlignTextToFramePadding();
  heading("Tiles");
  ImGui::SameLine(0, px(14));
  scene.shading = static_cast<Shading>(choice(shading_names, static_cast<int>(scene.shading)));

  const Cells* cells = run.cells();
  const analysis::TaskIndex* index = run.index();
  const Run::Steps* steps = scene.shading == Shading::step ? run.steps() : nullptr;
  if (cells == nullptr || index == nullptr) return;
  if (scene.shading == Shading::step && steps == nullptr) return;
  if (cells->areas().empty() && cells->picture() == nullptr) {
    paragraph("The tasks of this run name no data.", palette().faint_text);
    return;
  }
  Rect place = room_left();
  place.top += px(3);
  place.bottom -= ImGui::GetFontSize() + px(6);
  const TileCanvas canvas(cells->width(), cells->height(), place);
  const Span view = scene.view_of(run);
  Shaded* shaded = shaded_.get(
      fmt::format("{} {} {} {} {} {}", scene.selected.run, view.from, view.to,
                  static_cast<int>(scene.shading), canvas.bounds().width(), ink(palette().surface)),
      Job{&run, index, cells, steps, view, scene.shading, canvas, palette()});
  if (shaded == nullptr || shaded->run != &run) return;

  canvas.show(shaded->bitmap);
  const Pick& pointed = scene.pointed;
  if (pointed.what != Pick::What::nothing && pointed.run == scene.selected.run) {
    mark_moment(canvas, run, *cells, pointed.time);
    if (pointed.is_task()) mark_task(canvas, run, *cells, pointed.span.item);
  } else if (scene.selected.is_task()) {
    mark_task(canvas, run, *cells, scene.selected.span.item);
  }
  follow_pointer(scene, canvas, *cells, *shaded);
  for (const std::uint32_t cell : {scene.pinned_cell, scene.pointed_cell}) {
    if (cell != Cells::none) canvas.mark(cells->areas()[cell], palette().accent);
  }
  ImGui::SetCursorScreenPos({place.left, place.bottom + px(6)});
  draw_map_legend(scene, *shaded, *cells);
}

}  // namespace tessera::viewer
