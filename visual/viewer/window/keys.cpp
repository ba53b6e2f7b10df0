#include "window/keys.hpp"

namespace tessera::viewer {
namespace {

/// Returns where it ends.
float draw_cap(float left, float middle, const char* name) {
  const Rect cap{left, middle - px(9), left + width_of(name) + px(12), middle + px(10)};
  fill(cap, ink(palette().text, 0.1F), px(4));
  text_in(cap, name, palette().text, 0.5F);
  return cap.right;
}

}  // namespace

void draw_key_hints(std::span<const Key> keys, Rect line) {
  for (const Key& key : keys) {
    if (key.hint == nullptr) continue;
    if (line.width() < width_of(key.name) + width_of(key.hint) + px(18)) break;
    line.left = draw_cap(line.left, line.middle(), key.name) + px(6);
    text_in(line, key.hint, palette().faint_text);
    line.left += width_of(key.hint) + px(16);
  }
}

void draw_all_keys(std::span<const Key> keys, std::string_view remark) {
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
  faint(remark);
  ImGui::End();
}

}  // namespace tessera::viewer
