// The bars of the timeline.
#include <fmt/core.h>

#include <cmath>

#include "panels/colours.hpp"
#include "panels/timeline.hpp"
#include "words.hpp"

namespace tessera::viewer {
namespace {

// A frame looks up no more columns than this over all its lanes: with many lanes, columns widen.
constexpr float columns_per_frame = 9000;

plot::Colour dimmed(plot::Colour colour) { return mix(palette().surface, colour, 0.18); }

void draw_bar(Rect bar, Rect lanes, plot::Colour colour, const std::string& name) {
  if (bar.width() >= 4) bar.right -= 1;  // Parts it from the next.
  fill(bar, ink(colour));
  if (name.empty()) return;
  // At the top, since arrows run along the middle.
  const Rect words{std::max(bar.left, lanes.left) + px(4), bar.top,
                   std::min(bar.right, lanes.right) - px(2),
                   std::min(bar.bottom, bar.top + px(22))};
  // A stub of a name only clutters.
  if (words.width() >= std::min(width_of(name), px(60))) text_in(words, name, plot::ink_on(colour));
}

}  // namespace

void LanePainter::draw(Scene& scene, const TimelineLayout& layout, int run) {
  const Trace& trace = scene.runs[run]->trace;
  const Lanes& lanes = scene.runs[run]->lanes;
  const TaskColours colours(*scene.runs[run], scene.colouring);
  const Filter filter = scene.filter(run);
  const bool filtered = !filter.question.empty();
  const Span view = scene.view_of(*scene.runs[run]);
  const float width = layout.lanes.width();
  const float pixels = std::ceil(layout.lanes.height() / layout.pitch * width / columns_per_frame);
  const auto column = static_cast<Time>(std::ceil(layout.view.length() / width * pixels));

  const Clip clip(layout.lanes);
  const auto [first, end] = layout.visible(scene, run);
  for (int lane = first; lane < end; ++lane) {
    fill(layout.bar(scene, run, lane, {lanes.begin(), lanes.end()}), ink(palette().text, 0.04F));
    lanes.blocks(lane, view.from, view.to, column, blocks_);
    for (const auto& [span, count, busy] : blocks_) {
      Rect bar = layout.bar(scene, run, lane, span);
      const bool is_link = lanes[lane].is_link();
      plot::Colour colour = is_link ? palette().faint_text : colours(span.item);
      if (filtered && (is_link || count > 1 || !filter.passes(span.item))) colour = dimmed(colour);
      if (count > 1) {
        // A crowd is as high as it is busy, over a tint that shows where there are tasks at all.
        fill(bar, ink(mix(palette().surface, colour, 0.3)));
        bar.top = std::min(std::round(bar.bottom - bar.height() * busy), bar.bottom - 1);
        fill(bar, ink(colour));
        continue;
      }
      std::string name;
      if (bar.width() >= px(24) && bar.height() >= px(14)) {
        name = is_link ? tile_label(trace, trace.transfers()[span.item].tile)
                       : analysis::label(trace.name(trace.task(span.item).name));
      }
      draw_bar(bar, layout.lanes, colour, name);
      if (!is_link && trace.task(span.item).outcome != Trace::Outcome::done) {
        fill({bar.left, bar.top, bar.right, bar.top + px(4)}, ink(palette().accent));
      }
    }
  }
  if (filtered) draw_matches(scene, layout, run, column);
}

void LanePainter::draw_matches(Scene& scene, const TimelineLayout& layout, int run, Time column) {
  const analysis::TaskIndex* index = scene.runs[run]->index();
  if (index == nullptr) return;
  const Filter filter = scene.filter(run);
  const Span view = scene.view_of(*scene.runs[run]);
  const auto find = [index, filter, view, column] {
    Matches found{filter.question, {}};
    std::map<int, std::vector<bool>> taken;
    index->each_between(view.from, view.to, [&](Node id, const Trace::Task& task) {
      if (task.started < view.from || task.started > view.to) return true;
      if (task.ended - task.started > column || !filter.passes(id)) return true;
      const int lane = filter.run->lanes.lane_of(task);
      std::vector<bool>& columns = taken[lane];
      columns.resize((view.to - view.from) / column + 1);
      auto is_taken = columns[(task.started - view.from) / column];
      if (!is_taken) found.by_lane[lane].push_back({task.started, task.ended, id});
      is_taken = true;
      return true;
    });
    return found;
  };
  const Matches* matches =
      matches_.get(fmt::format("{} {} {} {}", filter.question, view.from, view.to, column), find);
  if (matches == nullptr || matches->filter != filter.question) return;

  const TaskColours colours(*scene.runs[run], scene.colouring);
  const auto [first, end] = layout.visible(scene, run);
  for (const auto& [lane, spans] : matches->by_lane) {
    if (lane < first || lane >= end) continue;
    for (const Span& span : spans) {
      Rect bar = layout.bar(scene, run, lane, span);
      bar.right = std::max(bar.right, bar.left + px(2));
      fill(bar, ink(colours(span.item)));
    }
  }
}

}  // namespace tessera::viewer
