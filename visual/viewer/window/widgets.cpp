#include "window/widgets.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "window/fonts.hpp"

namespace tessera::viewer {
namespace {

/// Spells out the characters that no font has, so that different names never look the same.
std::string spelt(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at]);
    const std::string_view bytes = text.substr(at, std::max(std::countl_one(lead), 1));
    at += bytes.size();
    unsigned code = lead & (0x7fU >> (bytes.size() > 1 ? bytes.size() : 0));
    for (const char next : bytes.substr(1)) code = code << 6U | (next & 0x3fU);
    if (lead < 0x80 || (code <= IM_UNICODE_CODEPOINT_MAX &&
                        ImGui::GetFont()->FindGlyphNoFallback(code) != nullptr)) {
      result += bytes;
    } else {
      result += bytes == "→" ? "->" : (bytes == "…" ? "..." : fmt::format("\\u{{{:x}}}", code));
    }
  }
  return result;
}

Rect last_item() {
  const ImVec2 low = ImGui::GetItemRectMin();
  const ImVec2 high = ImGui::GetItemRectMax();
  return {low.x, low.y, high.x, high.y};
}

void coloured(std::string_view words, plot::Colour colour) {
  ImGui::PushStyleColor(ImGuiCol_Text, ink(colour));
  text(words);
  ImGui::PopStyleColor();
}

void draw_swatch(float left, float middle, plot::Colour colour) {
  const float top = std::round(middle - px(5));
  fill({left, top, left + px(11), top + px(11)}, ink(colour), px(2));
}

}  // namespace

Card::Card(const char* id, Rect place, ImGuiWindowFlags flags) {
  ImGui::SetCursorScreenPos(place.low());
  imgui::begin_padded_child(id, {std::max(place.width(), 1.0F), std::max(place.height(), 1.0F)},
                            flags);
}

Tooltip::Tooltip() {
  ImGui::BeginTooltip();
  ImGui::PushTextWrapPos(px(380));
}

Tooltip::~Tooltip() {
  ImGui::PopTextWrapPos();
  ImGui::EndTooltip();
}

void fill(Rect rect, ImU32 colour, float rounding) {
  if (rect.width() <= 0 || rect.height() <= 0) return;
  ImGui::GetWindowDrawList()->AddRectFilled(rect.low(), rect.high(), colour, rounding);
}

void outline(Rect rect, ImU32 colour, float thickness) {
  const auto [left, top, right, bottom] = rect;
  fill({left, top, right, top + thickness}, colour);
  fill({left, bottom - thickness, right, bottom}, colour);
  fill({left, top + thickness, left + thickness, bottom - thickness}, colour);
  fill({right - thickness, top + thickness, right, bottom - thickness}, colour);
}

void arrow(ImVec2 from, ImVec2 to, ImU32 colour, float thickness) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const float head = px(7);
  const float reach = std::clamp(std::abs(to.x - from.x) / 2, px(14), px(70));
  const ImVec2 neck{to.x - head, to.y};
  list.AddBezierCubic(from, {from.x + reach, from.y}, {neck.x - reach, to.y}, neck, colour,
                      thickness, 20);
  list.AddTriangleFilled(to, {neck.x, to.y + head / 2}, {neck.x, to.y - head / 2}, colour);
}

float width_of(std::string_view text) { return ImGui::CalcTextSize(spelt(text).c_str()).x; }

void text_at(ImVec2 at, std::string_view text, plot::Colour colour, float align) {
  const std::string shown = spelt(text);
  const ImVec2 size = ImGui::CalcTextSize(shown.c_str());
  ImGui::GetWindowDrawList()->AddText(
      {std::round(at.x - size.x * align), std::round(at.y - size.y / 2)}, ink(colour),
      shown.c_str());
}

void text_in(Rect rect, std::string_view text, plot::Colour colour, float align) {
  std::string shown = spelt(text);
  if (ImGui::CalcTextSize(shown.c_str()).x > rect.width()) {
    const char* end = nullptr;
    const float room = std::max(rect.width() - width_of("…"), 1.0F);
    ImGui::GetFont()->CalcTextSizeA(ImGui::GetFontSize(), room, 0, shown.c_str(), nullptr, &end);
    if (end == shown.c_str()) return;
    shown.resize(end - shown.c_str());
    shown += "…";
  }
  text_at({rect.left + rect.width() * align, rect.middle()}, shown, colour, align);
}

Rect room_left() {
  const ImVec2 at = ImGui::GetCursorScreenPos();
  const ImVec2 size = ImGui::GetContentRegionAvail();
  return {at.x, at.y, at.x + std::max(size.x, 1.0F), at.y + std::max(size.y, 1.0F)};
}

void claim(const char* id, Rect rect) {
  ImGui::SetCursorScreenPos(rect.low());
  ImGui::InvisibleButton(id, {std::max(rect.width(), 1.0F), std::max(rect.height(), 1.0F)},
                         ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight);
}

void text(std::string_view text) { ImGui::TextUnformatted(spelt(text).c_str()); }

void faint(std::string_view text) { coloured(text, palette().faint_text); }

void heading(std::string_view text) {
  ImGui::PushFont(bold_font());
  coloured(text, palette().text);
  ImGui::PopFont();
}

void paragraph(std::string_view text, plot::Colour colour) {
  ImGui::PushTextWrapPos(0);
  coloured(text, colour);
  ImGui::PopTextWrapPos();
}

void right_aligned(std::string_view text, float margin) {
  const float spare = ImGui::GetContentRegionAvail().x - width_of(text) - margin;
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + std::max(spare, 0.0F));
  coloured(text, palette().text);
  ImGui::SameLine(0, 0);
  ImGui::Dummy({margin, 1});
}

void fact(std::string_view name, std::string_view value) {
  const float left = ImGui::GetCursorPosX();
  faint(name);
  ImGui::SameLine();
  ImGui::SetCursorPosX(std::max(ImGui::GetCursorPosX(), left + px(84)));
  text(value);
}

void swatch(plot::Colour colour) {
  ImGui::Dummy({px(11), ImGui::GetFontSize()});
  draw_swatch(last_item().left, last_item().middle(), colour);
  ImGui::SameLine(0, px(6));
}

bool link(plot::Colour colour, std::string_view name, std::string_view note) {
  // A line is told from the others by its place, for its text may be anything.
  ImGui::PushID(static_cast<int>(ImGui::GetCursorPosY()));
  const bool clicked = ImGui::Selectable("");
  ImGui::PopID();
  const Rect line = last_item();
  if (!ImGui::IsItemVisible()) return clicked;
  const float right = line.right - px(4);
  draw_swatch(line.left + px(4), line.middle(), colour);
  text_in({line.left + px(21), line.top, right - width_of(note) - px(4), line.bottom}, name,
          palette().text);
  text_at({right, line.middle()}, note, palette().faint_text, 1);
  return clicked;
}

bool toggle(const char* label, bool on) {
  if (!on) return ImGui::Button(label);
  const plot::Colour lit = mix(palette().category(0), plot::rgb(0), 0.15);
  for (const ImGuiCol part : {ImGuiCol_Button, ImGuiCol_ButtonHovered, ImGuiCol_ButtonActive}) {
    ImGui::PushStyleColor(part, ink(lit));
  }
  ImGui::PushStyleColor(ImGuiCol_Text, IM_COL32_WHITE);
  const bool clicked = ImGui::Button(label);
  ImGui::PopStyleColor(4);
  return clicked;
}

int choice(std::span<const char* const> labels, int chosen) {
  int next = chosen;
  for (int i = 0; i < std::ssize(labels); ++i) {
    if (i > 0) ImGui::SameLine(0, px(2));
    if (toggle(labels[i], i == chosen)) next = i;
  }
  return next;
}

void ramp_legend(std::string_view low, std::string_view high) {
  constexpr int shades = 40;
  faint(low);
  ImGui::SameLine();
  const float room = ImGui::GetContentRegionAvail().x - width_of(high) - px(8);
  const float shade = std::clamp(std::floor(room / shades), 1.0F, px(3));
  ImGui::Dummy({shades * shade, ImGui::GetFontSize()});
  const Rect bar = last_item();
  for (int i = 0; i < shades; ++i) {
    const float left = bar.left + static_cast<float>(i) * shade;
    fill({left, bar.top + px(4), left + shade, bar.bottom - px(3)},
         ink(plot::ramp(i / (shades - 1.0))));
  }
  ImGui::SameLine();
  faint(high);
}

}  // namespace tessera::viewer
