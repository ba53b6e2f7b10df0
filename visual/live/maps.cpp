#include "live/maps.hpp"

#include <fmt/core.h>

#include <cmath>

#include "window/tile_canvas.hpp"
#include "words.hpp"

namespace tessera::live {
namespace {

namespace ui = viewer;
using ui::palette;
using ui::px;

/// The part of a frame that lies in the plane, from the plane's corner.
std::optional<ui::Area> area_in(const Frame& plane, const Frame& frame) {
  const ui::Area area{std::max(frame.left - plane.left, 0.0), std::max(frame.top - plane.top, 0.0),
                      std::min(frame.right, plane.right) - plane.left,
                      std::min(frame.bottom, plane.bottom) - plane.top};
  return area.left < area.right && area.top < area.bottom ? std::optional(area) : std::nullopt;
}

plot::Colour colour_of(const Cell& cell, Shading shading, double hottest) {
  if (shading == Shading::heat)
    return plot::ramp(hottest > 0 ? std::min(cell.heat() / hottest, 1.0) : 0);
  return ui::category(shading == Shading::worker ? cell.worker : cell.kernel);
}

/// The tiles that a task writes, or else reads, with neighbours joined into blocks.
std::vector<ui::Rect> blocks_of(const Work& work, bool written, const ui::TileCanvas& canvas,
                                const Tally& tally) {
  std::vector<ui::Rect> blocks;
  for (const Patch& patch : work.patches) {
    const auto frame = patch.written == written ? tally.frame_of(patch) : std::nullopt;
    const auto area = frame ? area_in(tally.plane(), *frame) : std::nullopt;
    if (!area) continue;
    ui::Rect next = canvas.rect_of(*area);
    for (; !blocks.empty(); blocks.pop_back()) {
      const auto [left, top, right, bottom] = blocks.back();
      const bool below = next.top == bottom && next.left == left && next.right == right;
      const bool beside = next.left == right && next.top == top && next.bottom == bottom;
      if (!below && !beside) break;
      next = {left, top, next.right, next.bottom};
    }
    blocks.push_back(next);
  }
  return blocks;
}

void draw_frame(ui::Rect rect, float thickness) {
  ui::outline(rect.grown(1), IM_COL32(0, 0, 0, 200), thickness + 2);
  ui::outline(rect, IM_COL32_WHITE, thickness);
}

/// Frames what the workers have in hand. In full, also what they read, and who they are.
void mark_work(const ui::TileCanvas& canvas, const Tally& tally, bool in_full) {
  for (const WorkerNews& worker : tally.workers()) {
    if (!worker.work || !in_full) continue;
    for (const ui::Rect block : blocks_of(*worker.work, false, canvas, tally)) draw_frame(block, 1);
  }
  for (const WorkerNews& worker : tally.workers()) {
    if (!worker.work) continue;
    const std::string name = analysis::label(worker.name);
    for (const ui::Rect block : blocks_of(*worker.work, true, canvas, tally)) {
      draw_frame(block, px(in_full ? 3 : 1));
      // Where the name does not fit, its number may.
      const bool is_wide = block.width() >= ui::width_of(name) + px(12);
      const std::string text = is_wide ? name : std::to_string(worker.work->worker);
      const float half = std::round(ui::width_of(text) / 2) + px(3);
      if (!in_full || block.width() < 2 * half + px(4) || block.height() < px(22)) continue;
      const ImVec2 at{std::round((block.left + block.right) / 2), std::round(block.middle())};
      ui::fill({at.x - half, at.y - px(8), at.x + half, at.y + px(9)}, IM_COL32(0, 0, 0, 200),
               px(3));
      ui::text_at(at, text, plot::rgb(0xffffff), 0.5F);
    }
  }
}

/// The top of the scale. A few tiles whose worker was interrupted would leave all others dark.
double high_heat(const Tally& tally) {
  std::vector<double> heats;
  for (const auto& [key, cell] : tally.cells()) heats.push_back(cell.heat());
  if (heats.empty()) return 0;
  const auto high = heats.end() - 1 - std::ssize(heats) / 25;
  std::ranges::nth_element(heats, high);
  return *high;
}

void follow_pointer(const ui::TileCanvas& canvas, const Tally& tally, const Frame& plane) {
  ui::claim("map", canvas.bounds());
  if (!ImGui::IsItemHovered()) return;
  for (const auto& [key, cell] : tally.cells()) {
    const auto area = area_in(plane, cell.frame);
    if (!area || !canvas.rect_of(*area).contains(ImGui::GetMousePos())) continue;
    canvas.mark(*area, palette().accent);
    const ui::Tooltip tooltip;
    ui::heading(label_of(tally, cell.kernel, cell.tile));
    ui::fact("Last run by", analysis::label(tally.workers().at(cell.worker).name));
    ui::fact(tally.has_rounds() ? "In a step" : "In all", analysis::duration(cell.heat()));
    return;
  }
}

/// As many names as fit on the line, each with the colour of its number.
void list_colours(std::size_t count, auto name_of) {
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = analysis::label(name_of(i));
    if (ImGui::GetContentRegionAvail().x < ui::width_of(name) + px(i + 1 < count ? 42 : 17)) {
      ui::faint("…");
      return;
    }
    ui::swatch(ui::category(i));
    ui::faint(name);
    ImGui::SameLine(0, px(10));
  }
  ui::faint("");
}

void draw_legend(const Tally& tally, Shading shading, double hottest) {
  if (shading == Shading::worker) {
    list_colours(tally.workers().size(), [&](std::size_t i) { return tally.workers()[i].name; });
  } else if (shading == Shading::kernel) {
    list_colours(tally.kernels().size(), [&](std::size_t i) { return tally.kernel_names()[i]; });
  } else if (shading == Shading::heat) {
    ui::ramp_legend("0", analysis::duration(hottest));
  } else if (const auto range = tally.range()) {
    ui::ramp_legend(fmt::format("{:.4g}", range->first), fmt::format("{:.4g}", range->second));
  } else {
    const Frame plane = tally.picture_plane();
    ui::faint(fmt::format("{:.0f} by {:.0f} cells", plane.width(), plane.height()));
  }
}

}  // namespace

std::string label_of(const Tally& tally, int kernel, const std::optional<TilePosition>& tile) {
  std::string name = analysis::label(tally.kernel_names()[kernel]);
  if (!tile || tile->count.volume() <= 1) return name;
  const auto [x, y, z] = tile->index;
  if (tile->count.z > 1) return fmt::format("{} ({}, {}, {})", name, x, y, z);
  return fmt::format("{} ({}, {})", name, x, y);
}

void Map::draw(const Tally& tally, Shading shading, bool with_picture) {
  // Loose tiles have no place on the picture, so it is one or the other.
  const bool is_loose = tally.layout() == Tally::Layout::loose;
  const bool plain = shading == Shading::plain;
  const Trace::Picture* picture = with_picture && (plain || !is_loose) ? tally.picture() : nullptr;
  ui::Rect place = ui::room_left();
  if (picture == nullptr && (plain || (is_loose && tally.cells().empty()))) {
    ui::text_in(place, plain ? "No picture" : "No tile written yet", palette().faint_text, 0.5F);
    return;
  }
  place.top += px(3);
  place.bottom -= ImGui::GetFontSize() + px(8);
  const Frame plane = picture != nullptr ? tally.picture_plane() : tally.plane();
  const ui::TileCanvas canvas(plane.width(), plane.height(), place);

  std::string wanted =
      fmt::format("{} {} {} {} {} {}", static_cast<int>(shading), canvas.bounds().width(),
                  canvas.bounds().height(), ui::ink(palette().surface), tally.picture_version(),
                  plain ? 0 : tally.cells_version());
  if (wanted != painted_) {
    painted_ = std::move(wanted);
    hottest_ = high_heat(tally);
    std::vector<ui::Area> areas;
    std::vector<ImU32> colours;
    for (const auto& [key, cell] : tally.cells()) {
      const auto area = plain ? std::nullopt : area_in(plane, cell.frame);
      if (!area) continue;
      areas.push_back(*area);
      colours.push_back(ui::ink(colour_of(cell, shading, hottest_)));
    }
    bitmap_ = canvas.paint(picture, areas, colours, ui::ink(palette().background));
  }
  canvas.show(bitmap_);
  if (picture == nullptr || !is_loose) {
    // At speed, frames would only flicker.
    const Status& status = tally.status();
    if (status.paused || status.speed >= LiveSpeed::fast || !status.step) {
      mark_work(canvas, tally, with_picture);
    }
    follow_pointer(canvas, tally, plane);
  }
  ImGui::SetCursorScreenPos({place.left, place.bottom + px(8)});
  draw_legend(tally, shading, hottest_);
}

}  // namespace tessera::live
