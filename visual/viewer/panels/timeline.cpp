// The timeline's layout, ruler and names, and what the pointer does there.
#include "panels/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <cmath>
#include <plot/plot.hpp>
#include <utility>

#include "panels/colours.hpp"
#include "window/fonts.hpp"
#include "words.hpp"

namespace tessera::viewer {
namespace {

constexpr float ruler_height = 26;
constexpr float legend_height = 26;
constexpr float title_height = 26;  // Above each run, if there are two.
constexpr double zoom_per_notch = 0.75;

int run_count(const Scene& scene) { return static_cast<int>(scene.runs.size()); }

float lane_count(const Scene& scene) {
  int count = 0;
  for (const auto& run : scene.runs) count += run->lanes.size();
  return static_cast<float>(std::max(count, 1));
}

float titles_height(const Scene& scene) { return run_count(scene) > 1 ? 2 * px(title_height) : 0; }

void draw_ruler(const TimelineLayout& layout) {
  const Rect lanes = layout.lanes;
  const plot::Axis axis{plot::Unit::seconds, layout.view.from / 1e9, layout.view.to / 1e9};
  float free_from = lanes.left - px(100);
  for (const plot::Tick& tick : axis.ticks(std::max(2.0F, lanes.width() / px(60)))) {
    const float x = layout.x_of(tick.value * 1e9);
    const float half = width_of(tick.label) / 2;
    fill({x, lanes.top - px(5), x + 1, lanes.bottom}, ink(palette().grid));
    if (x - half < free_from || x + half > lanes.right + px(6)) continue;
    free_from = std::max(x - half, lanes.left) + 2 * half + px(12);
    text_at({std::max(x - half, lanes.left), lanes.top - px(15)}, tick.label, palette().faint_text);
  }
}

void draw_names(const Scene& scene, const TimelineLayout& layout, int index) {
  const Run& run = *scene.runs[index];
  const Span view = scene.view_of(run);
  const Time from = std::max(view.from, run.lanes.begin());
  const Time to = std::max(from, std::min(view.to, run.lanes.end()));
  const Rect names = layout.names;
  const Clip clip({names.left - px(6), names.top, layout.lanes.right, names.bottom});
  if (run_count(scene) > 1) {
    const float top = layout.first_top[index];
    ImGui::PushFont(bold_font());
    text_in({names.left, top - px(title_height), layout.lanes.right, top},
            fmt::format("{}:  {}  ·  {}  ·  {}    {}", index == 0 ? 'A' : 'B', run.name,
                        analysis::label(run.trace.scheduler()),
                        duration(run.lanes.end() - run.lanes.begin()), run.warning()),
            palette().text);
    ImGui::PopFont();
  }
  const auto [first, end] = layout.visible(scene, index);
  for (int lane = first; lane < end; ++lane) {
    const Rect row = layout.row(index, lane);
    const Time busy = run.lanes.busy(lane, from, to);
    if (!run.lanes[lane].is_link() &&
        (scene.shading == Shading::worker || scene.pointed.what != Pick::What::nothing)) {
      // The map shows workers by these colours.
      fill({names.left - px(6), row.middle() - px(7), names.left - px(2), row.middle() + px(8)},
           ink(category(run.lanes[lane].worker)));
    }
    text_in({names.left, row.top, names.right - px(44), row.bottom},
            analysis::label(run.lanes[lane].name),
            run.lanes[lane].is_link() ? palette().faint_text : palette().text);
    if (to == from) continue;
    const double share = static_cast<double>(busy) / static_cast<double>(to - from);
    text_at({names.right - px(8), row.middle()}, fmt::format("{:.0f}%", share * 100),
            palette().faint_text, 1);
  }
}

Pick pick_at(const Scene& scene, const TimelineLayout& layout, ImVec2 point) {
  for (int index = 0; index < run_count(scene); ++index) {
    const Run& run = *scene.runs[index];
    const int lane =
        static_cast<int>(std::floor((point.y - layout.first_top[index]) / layout.pitch));
    if (lane < 0 || lane >= run.lanes.size()) continue;
    const Time time = std::llround(layout.time_at(point.x + 0.5F)) - run.offset;
    const auto slack = static_cast<Time>(layout.view.length() / layout.lanes.width());
    const bool is_link = run.lanes[lane].is_link();
    if (const auto span = run.lanes.span_at(lane, time, slack)) {
      return {is_link ? Pick::What::transfer : Pick::What::task, index, lane, *span, time};
    }
    if (is_link || time < run.lanes.begin() || time > run.lanes.end()) break;
    return {Pick::What::gap, index, lane, run.lanes.gap_at(lane, time), time};
  }
  return {.run = scene.selected.run};
}

void describe(const Scene& scene, const Pick& pick) {
  if (pick.what == Pick::What::nothing) return;
  const Run& run = *scene.runs[pick.run];
  const std::string length = duration(pick.span.to - pick.span.from);
  const Tooltip tooltip;
  if (pick.is_task()) {
    heading(run.task_label(pick.span.item));
    const auto uses = run.trace.uses(pick.span.item);
    const auto written =
        std::ranges::find_if(uses, [](auto use) { return use.mode() != Mode::read; });
    faint(written == uses.end() ? length
                                : length + ", writes " + tile_label(run.trace, written->tile()));
    if (const auto notes = run.trace.notes(pick.span.item); !notes.empty()) {
      faint(analysis::label(notes.back().text));
    }
  } else if (pick.what == Pick::What::transfer) {
    const Trace::Transfer& transfer = run.trace.transfers()[pick.span.item];
    heading("Transfer of " + tile_label(run.trace, transfer.tile));
    faint(analysis::data_size(static_cast<double>(transfer.bytes)) + " in " + length);
  } else {
    heading("Idle for " + length);
    faint("Click to see why.");
  }
}

}  // namespace

float TimelineLayout::x_of(double time) const {
  const double x = lanes.left + (time - view.from) / view.length() * lanes.width();
  return static_cast<float>(std::round(std::clamp<double>(x, lanes.left - 200, lanes.right + 200)));
}

double TimelineLayout::time_at(float x) const {
  return view.from + view.length() * (x - lanes.left) / lanes.width();
}

Rect TimelineLayout::row(int run, int lane) const {
  const float top = first_top[run] + pitch * static_cast<float>(lane);
  return {lanes.left, top, lanes.right, top + pitch};
}

Rect TimelineLayout::bar(const Scene& scene, int run, int lane, const Span& span) const {
  const Time offset = scene.runs[run]->offset;
  const Rect whole = row(run, lane);
  const float margin = std::round(pitch * (scene.runs[run]->lanes[lane].is_link() ? 0.25F : 0.08F));
  const float left = x_of(static_cast<double>(span.from + offset));
  const float right = std::max(x_of(static_cast<double>(span.to + offset)), left + 1);
  return {left, whole.top + margin, right, whole.bottom - margin};
}

std::pair<int, int> TimelineLayout::visible(const Scene& scene, int run) const {
  const auto lane_at = [&](float y) {
    const auto lane = static_cast<int>(std::floor((y - first_top[run]) / pitch));
    return std::clamp(lane, 0, scene.runs[run]->lanes.size());
  };
  return {lane_at(lanes.top), lane_at(lanes.bottom + pitch - 1)};
}

float Timeline::wanted_height(const Scene& scene) {
  const float lanes = lane_count(scene);
  return px(ruler_height) + px(legend_height) + titles_height(scene) +
         lanes * px(std::clamp(380 / lanes, 34.0F, 130.0F)) + 2 * ImGui::GetStyle().WindowPadding.y;
}

TimelineLayout Timeline::lay_out(Scene& scene, Rect place) {
  float widest = px(36);
  for (int index = 0; index < run_count(scene); ++index) {
    // Names grow towards the end, where the devices and links are.
    const Lanes& lanes = scene.runs[index]->lanes;
    for (int lane = std::max(lanes.size() - 16, 0); lane < lanes.size(); ++lane) {
      widest = std::max(widest, width_of(lanes[lane].name));
    }
  }
  const float split = place.left + std::min(widest, px(140)) + px(50);
  const float top = place.top + px(legend_height) + px(ruler_height);
  const float bottom = std::max(place.bottom, top + 1);
  const float room = bottom - top - titles_height(scene);
  const float pitch = std::clamp(std::floor(room / lane_count(scene)), px(18), px(130));
  const float title = titles_height(scene) / 2;
  const float second = 2 * title + pitch * static_cast<float>(scene.runs[0]->lanes.size());

  if (std::exchange(scene.reveal_selected, false)) {
    const float y = (scene.selected.run == 0 ? title : second) +
                    pitch * static_cast<float>(scene.selected.lane);
    scroll_ = std::min(std::max(scroll_, y + pitch - (bottom - top)), y);
  }
  const float hidden = std::max(pitch * lane_count(scene) - room, 0.0F);
  scroll_ = std::round(std::clamp(scroll_, 0.0F, hidden));
  if (hidden > 0) {
    const float share = (bottom - top) / (bottom - top + hidden);
    const float thumb = top + scroll_ * share;
    fill({place.right + px(2), thumb, place.right + px(6), thumb + (bottom - top) * share + px(4)},
         ink(palette().other), px(2));
  }
  return {.view = scene.view,
          .names = {place.left, top, split, bottom},
          .lanes = {split, top, std::max(place.right, split + 1), bottom},
          .pitch = pitch,
          .first_top = {top + title - scroll_, top + second - scroll_}};
}

void Timeline::follow_pointer(Scene& scene, const TimelineLayout& layout) {
  const ImGuiIO& io = ImGui::GetIO();
  claim("names", layout.names);
  if (ImGui::IsItemHovered()) scroll_ -= io.MouseWheel * layout.pitch * 2;

  Rect area = layout.lanes;
  area.top -= px(ruler_height);
  claim("lanes", area);
  const bool hovered = ImGui::IsItemHovered();
  const double time = layout.time_at(std::clamp(io.MousePos.x, area.left, area.right));
  if (hovered && io.MouseWheel != 0) scene.zoom(std::pow(zoom_per_notch, io.MouseWheel), time);
  if (hovered && io.MouseWheelH != 0) scene.pan(-io.MouseWheelH * scene.view.length() / 20);

  if (ImGui::IsItemActivated()) {
    dragged_ = false;
    const bool measures = io.KeyShift || ImGui::IsMouseDown(ImGuiMouseButton_Right) ||
                          io.MousePos.y < layout.lanes.top;
    measuring_from_ = measures ? std::optional(time) : std::nullopt;
    if (measures) scene.measured.reset();
  } else if (ImGui::IsItemActive()) {
    dragged_ = dragged_ || ImGui::IsMouseDragging(ImGuiMouseButton_Left, px(4)) ||
               ImGui::IsMouseDragging(ImGuiMouseButton_Right, px(4));
    if (dragged_ && measuring_from_) {
      scene.measured = {std::min(time, *measuring_from_), std::max(time, *measuring_from_)};
    } else if (dragged_) {
      scene.pan(-io.MouseDelta.x * scene.view.length() / area.width());
      scroll_ -= io.MouseDelta.y;
    }
  }

  const bool points =
      hovered && layout.lanes.contains(io.MousePos) && !(ImGui::IsItemActive() && dragged_);
  scene.pointed = points ? pick_at(scene, layout, io.MousePos) : Pick{};
  if (points && ImGui::IsItemDeactivated() && !dragged_ && !measuring_from_) {
    if (scene.pointed.run != scene.selected.run) scene.pinned_cell = Cells::none;
    scene.selected = scene.pointed;
  }
}

void Timeline::draw(Scene& scene, std::span<const Node> predecessors,
                    std::span<const Node> successors) {
  const Rect place = room_left();
  draw_legend(scene);
  ImGui::NewLine();
  TimelineLayout layout = lay_out(scene, place);
  const Pick before = scene.selected;
  follow_pointer(scene, layout);
  layout.view = scene.view;
  if (scene.selected.run != before.run || scene.selected.span.item != before.span.item) {
    predecessors = successors = {};
  }

  text_at({layout.names.right - px(8), layout.names.top - px(15)}, "busy", palette().faint_text, 1);
  draw_ruler(layout);
  for (int index = 0; index < run_count(scene); ++index) {
    draw_names(scene, layout, index);
    painters_[index].draw(scene, layout, index);
  }
  draw_overlays(scene, layout, predecessors, successors);
  describe(scene, scene.pointed);
}

}  // namespace tessera::viewer
