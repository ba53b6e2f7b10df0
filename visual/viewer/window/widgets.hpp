// Text and small controls. All text goes through here and is only ever text: ImGui's own widgets
// would read `%` as a format and hide whatever follows `##`.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "window/theme.hpp"

namespace tessera::viewer {

/// A rectangle of the window.
struct Rect {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  [[nodiscard]] float width() const { return right - left; }
  [[nodiscard]] float height() const { return bottom - top; }
  [[nodiscard]] float middle() const { return (top + bottom) / 2; }
  [[nodiscard]] ImVec2 low() const { return {left, top}; }
  [[nodiscard]] ImVec2 high() const { return {right, bottom}; }
  [[nodiscard]] Rect grown(float by) const {
    return {left - by, top - by, right + by, bottom + by};
  }
  [[nodiscard]] bool contains(ImVec2 point) const {
    return point.x >= left && point.x < right && point.y >= top && point.y < bottom;
  }
};

/// While it lives, drawing is confined to a rectangle.
class Clip {
 public:
  explicit Clip(Rect to) { ImGui::GetWindowDrawList()->PushClipRect(to.low(), to.high(), true); }
  Clip(const Clip&) = delete;
  Clip& operator=(const Clip&) = delete;
  ~Clip() { ImGui::GetWindowDrawList()->PopClipRect(); }
};

/// While it lives, widgets go into a panel with a ground and padding, which scrolls if it must.
class Card {
 public:
  Card(const char* id, Rect place, ImGuiWindowFlags flags = 0);
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  ~Card() { ImGui::EndChild(); }
};

/// While it lives, widgets go into a note beside the pointer.
class Tooltip {
 public:
  Tooltip();
  Tooltip(const Tooltip&) = delete;
  Tooltip& operator=(const Tooltip&) = delete;
  ~Tooltip();
};

// These draw at a place, and take no room.

void fill(Rect rect, ImU32 colour, float rounding = 0);
/// Lies inside `rect`.
void outline(Rect rect, ImU32 colour, float thickness);
/// A curve that leaves `from` and reaches `to` heading right.
void arrow(ImVec2 from, ImVec2 to, ImU32 colour, float thickness);
float width_of(std::string_view text);
/// Centred on `at.y`. `align` is 0 to start at `at.x`, 0.5 to centre there and 1 to end there.
void text_at(ImVec2 at, std::string_view text, plot::Colour colour, float align = 0);
/// Centred down the rectangle, and shortened if it is too wide.
void text_in(Rect rect, std::string_view text, plot::Colour colour, float align = 0);

// These take their place in ImGui's layout.

/// The rest of the present panel.
Rect room_left();
/// Makes a rectangle an item that the pointer can hover over, click and drag.
void claim(const char* id, Rect rect);
void text(std::string_view text);
void faint(std::string_view text);
void heading(std::string_view text);
void paragraph(std::string_view text, plot::Colour colour = palette().text);
void right_aligned(std::string_view text, float margin);
/// A faint name, and its value at a fixed distance.
void fact(std::string_view name, std::string_view value);
/// A square of colour, after which the line goes on.
void swatch(plot::Colour colour);
/// A line that can be clicked, with a swatch, a name and a faint note at the right.
bool link(plot::Colour colour, std::string_view name, std::string_view note = "");
/// A button that stays lit while it is `on`. Its label is the program's, never a trace's.
bool toggle(const char* label, bool on);
/// A row of toggles, of which `chosen` is on. Returns the one that should be.
int choice(std::span<const char* const> labels, int chosen);
/// `plot::ramp`, with the meaning of its ends.
void ramp_legend(std::string_view low, std::string_view high);

}  // namespace tessera::viewer
