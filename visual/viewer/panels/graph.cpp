#include "panels/graph.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <cmath>
#include <map>
#include <set>

#include "panels/colours.hpp"
#include "window/widgets.hpp"

namespace tessera::viewer {
namespace {

constexpr int middle = 2;
constexpr float row_pitch = 36;

Graph::Neighbourhood gather(const analysis::TaskIndex& index, Node centre, std::size_t rows) {
  Graph::Neighbourhood found;
  found.columns[middle].tasks = {centre};
  std::set<Node> placed{centre};
  for (const int column : {middle - 1, middle - 2, middle + 1, middle + 2}) {
    const bool is_before = column < middle;
    auto& [tasks, has_more] = found.columns[column];
    const std::vector<Node>& inner = found.columns[is_before ? column + 1 : column - 1].tasks;
    for (const Node near : inner) {
      for (const Node far :
           is_before ? index.predecessors(near, rows + 1) : index.successors(near, rows + 1)) {
        if (!placed.contains(far) && tasks.size() < rows) {
          placed.insert(far);
          tasks.push_back(far);
        }
        has_more = has_more || !placed.contains(far);
        // Edges within a column would cross its boxes.
        if (std::ranges::find(tasks, far) == tasks.end()) continue;
        found.edges.emplace_back(is_before ? far : near, is_before ? near : far);
      }
    }
  }
  return found;
}

std::map<Node, Rect> place_boxes(const Graph::Neighbourhood& around, Rect place) {
  constexpr std::array titles{"", "predecessors", "selected", "successors", ""};
  const float pitch = place.width() / static_cast<float>(titles.size());
  const float half = std::round(std::min(pitch * 0.33F, px(90)));
  std::map<Node, Rect> boxes;
  for (std::size_t column = 0; column < titles.size(); ++column) {
    const auto& [tasks, has_more] = around.columns[column];
    const float x = std::round(place.left + pitch * (static_cast<float>(column) + 0.5F));
    float y = std::round(place.middle() - px(row_pitch) * static_cast<float>(tasks.size()) / 2);
    text_at({x, place.top + px(10)}, titles[column], palette().faint_text, 0.5F);
    for (const Node task : tasks) {
      boxes[task] = {x - half, y + px(4), x + half, y + px(row_pitch - 4)};
      y += px(row_pitch);
    }
    if (has_more) text_at({x, y + px(8)}, "and more", palette().faint_text, 0.5F);
  }
  return boxes;
}

}  // namespace

void Graph::draw(Scene& scene) {
  if (!scene.selected.is_task()) {
    paragraph("Select a task to see what it waited for, and what waited for it.",
              palette().faint_text);
    return;
  }
  Run& run = scene.run();
  const analysis::TaskIndex* index = run.index();
  const Run::Findings* findings = run.findings();
  if (index == nullptr) return;
  const Rect place = room_left();
  const Node centre = scene.selected.span.item;
  const auto rows =
      static_cast<std::size_t>(std::max((place.height() - px(44)) / px(row_pitch), 1.F));
  const Neighbourhood* around =
      around_.exactly(fmt::format("{} {} {}", scene.selected.run, centre, rows),
                      [index, centre, rows] { return gather(*index, centre, rows); });
  if (around == nullptr) return;

  const std::map<Node, Rect> boxes = place_boxes(*around, place);
  for (const auto& [from, to] : around->edges) {
    const bool critical = findings != nullptr && findings->on_path[from] && findings->on_path[to];
    arrow({boxes.at(from).right, boxes.at(from).middle()},
          {boxes.at(to).left, boxes.at(to).middle()},
          ink(critical ? palette().accent : palette().other), px(1) * (critical ? 2 : 1.3F));
  }
  const TaskColours colours(run, scene.colouring);
  for (const auto& [task, box] : boxes) {
    if (task == centre) fill(box.grown(px(3)), ink(palette().text), px(7));
    fill(box, ink(colours(task)), px(5));
    text_in(box.grown(-px(4)), run.task_label(task), plot::ink_on(colours(task)), 0.5F);
    ImGui::PushID(static_cast<int>(task));
    claim("task", box);
    ImGui::PopID();
    if (ImGui::IsItemClicked()) scene.go_to(scene.selected.run, task);
  }
}

}  // namespace tessera::viewer
