// Dear ImGui, with the differences between 1.86 (Debian 12) and 1.90 (Ubuntu 24.04).
//
// Version 1.87 replaced the arrays of input in ImGuiIO with a queue of events. The window feeds
// input and draws by itself, so the back ends, whose names also changed, are not used.
#pragma once

#include <imgui.h>

namespace tessera::viewer::imgui {

#if IMGUI_VERSION_NUM >= 18700

using Key = ImGuiKey;

inline void set_up_keys() {}
inline void send_key(Key key, bool down) { ImGui::GetIO().AddKeyEvent(key, down); }
inline void send_modifiers(bool control, bool shift) {
  ImGui::GetIO().AddKeyEvent(ImGuiMod_Ctrl, control);
  ImGui::GetIO().AddKeyEvent(ImGuiMod_Shift, shift);
}
inline void send_pointer(float x, float y) { ImGui::GetIO().AddMousePosEvent(x, y); }
inline void send_button(int button, bool down) { ImGui::GetIO().AddMouseButtonEvent(button, down); }
inline void send_wheel(float x, float y) { ImGui::GetIO().AddMouseWheelEvent(x, y); }

#else

using Key = int;

inline void set_up_keys() {
  for (Key key = 0; key < ImGuiKey_COUNT; ++key) ImGui::GetIO().KeyMap[key] = key;
}
inline void send_key(Key key, bool down) { ImGui::GetIO().KeysDown[key] = down; }
inline void send_modifiers(bool control, bool shift) {
  ImGui::GetIO().KeyCtrl = control;
  ImGui::GetIO().KeyShift = shift;
}
inline void send_pointer(float x, float y) { ImGui::GetIO().MousePos = {x, y}; }
inline void send_button(int button, bool down) { ImGui::GetIO().MouseDown[button] = down; }
inline void send_wheel(float x, float y) {
  ImGui::GetIO().MouseWheelH += x;
  ImGui::GetIO().MouseWheel += y;
}

#endif

/// A child window with padding. Its third argument was a bool until 1.90.
inline void begin_padded_child(const char* id, ImVec2 size, ImGuiWindowFlags flags = 0) {
#if IMGUI_VERSION_NUM >= 19000
  ImGui::BeginChild(id, size, ImGuiChildFlags_AlwaysUseWindowPadding, flags);
#else
  ImGui::BeginChild(id, size, false, flags | ImGuiWindowFlags_AlwaysUseWindowPadding);
#endif
}

}  // namespace tessera::viewer::imgui
