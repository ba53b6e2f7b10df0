#include "panels/keys.hpp"

namespace tessera::viewer {
namespace {

struct Key {
  const char* name;
  const char* meaning;
  const char* hint = nullptr;  ///< A word for the line of main keys.
};

constexpr Key keys[] = {
    {"?", "Show or hide this list", "all keys"},
    {"Wheel", "Zoom about the pointer; over the names, scroll the lanes", "zoom"},
    {"Drag", "Pan", "pan"},
    {"Right drag", "Measure a span; so does dragging with Shift, or on the ruler", "measure"},
    {"Click", "Select a task, gap, transfer or tile; in the legend, hide a kernel", "select"},
    {"+  -", "Zoom in and out"},
    {"Arrows", "Pan left and right, and zoom"},
    {"F", "Fit the whole run", "fit"},
    {"Z", "Zoom to the measured span or the selection", "zoom to selection"},
    {"B", "Go back to the task that held up the selection", "back to cause"},
    {",  .", "Select the previous or next task on the lane"},
    {"/", "Search by name, or by #number", "search"},
    {"N", "Select the next match"},
    {"P", "Show the critical path", "critical path"},
    {"C", "Colour tasks by kernel, worker, step or tile", "colour"},
    {"M", "Shade the map by time, worker or step, or not at all", "map"},
    {"1 to 5", "Summary, kernels, curves, graph, comparison"},
    {"Esc", "Clear the selection, the measure and every filter", "clear"},
    {"T", "Light or dark"},
    {"Ctrl +  -", "Larger or smaller type"},
    {"Q", "Quit"},
};

/// Returns where it ends.
float draw_cap(float left, float middle, const char* name) {
  const Rect cap{left, middle - px(9), left + width_of(name) + px(12), middle + px(10)};
  fill(cap, ink(palette().text, 0.1F), px(4));
  text_in(cap, name, palette().text, 0.5F);
  return cap.right;
}

}  // namespace

void draw_key_hints(Rect line) {
  for (const Key& key : keys) {
    if (key.hint == nullptr) continue;
    if (line.width() < width_of(key.name) + width_of(key.hint) + px(18)) break;
    line.left = draw_cap(line.left, line.middle(), key.name) + px(6);
    text_in(line, key.hint, palette().faint_text);
    line.left += width_of(key.hint) + px(16);
  }
}

void draw_all_keys() {
  const ImVec2 size = ImGui::GetIO().DisplaySize;
  ImGui::SetNextWindowPos({size.x / 2, size.y / 2}, ImGuiCond_Always, {0.5F, 0.5F});
  ImGui::PushStyleColor(ImGuiCol_WindowBg, ImGui::GetColorU32(ImGuiCol_PopupBg));
  ImGui::Begin(
      "keys", nullptr,
      ImGuiWindowFlags_NoTitleBar | ImGuiWindowFlags_AlwaysAutoResize | ImGuiWindowFlags_NoMove);
  ImGui::PopStyleColor();
  heading("Keys");
  for (const Key& key : keys) {
    const ImVec2 at = ImGui::GetCursorScreenPos();
    draw_cap(at.x, at.y + ImGui::GetFontSize() / 2, key.name);
    ImGui::SetCursorScreenPos({at.x + px(96), at.y});
    text(key.meaning);
  }
  faint("Drop a trace on the window to open it, or two to compare them.");
  ImGui::End();
}

}  // namespace tessera::viewer
