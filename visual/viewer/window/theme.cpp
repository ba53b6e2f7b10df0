#include "window/theme.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::viewer {
namespace {

// One of each, as there is one ImGui context.
plot::Palette present_palette = plot::dark;
float present_scale = 1;

void paint(std::initializer_list<ImGuiCol> parts, plot::Colour colour, float opacity = 1) {
  for (const ImGuiCol part : parts) {
    ImGui::GetStyle().Colors[part] = ImGui::ColorConvertU32ToFloat4(ink(colour, opacity));
  }
}

}  // namespace

void set_theme(const plot::Palette& palette, float scale) {
  present_palette = palette;
  present_scale = scale;

  ImGuiStyle& style = ImGui::GetStyle();
  style.WindowPadding = {px(12), px(10)};
  style.FramePadding = {px(9), px(4)};
  style.ItemSpacing = {px(8), px(5)};
  style.CellPadding = {px(7), px(3)};
  style.ScrollbarSize = px(11);
  style.WindowRounding = style.ChildRounding = style.PopupRounding = px(6);
  style.FrameRounding = style.ScrollbarRounding = px(4);
  style.AntiAliasedLinesUseTex = false;  // `rasterise` reads textures only for rectangles.

  const auto raised = [&](double amount) { return mix(palette.surface, palette.text, amount); };
  paint({ImGuiCol_Text}, palette.text);
  paint({ImGuiCol_TextDisabled}, palette.faint_text);
  paint({ImGuiCol_WindowBg, ImGuiCol_ChildBg, ImGuiCol_TableHeaderBg}, palette.surface);
  paint({ImGuiCol_PopupBg}, raised(0.04));
  paint({ImGuiCol_Border}, raised(0.25));
  paint({ImGuiCol_Separator, ImGuiCol_TableBorderLight, ImGuiCol_TableBorderStrong}, palette.grid);
  paint({ImGuiCol_FrameBg, ImGuiCol_Button, ImGuiCol_Header}, raised(0.08));
  paint({ImGuiCol_FrameBgHovered, ImGuiCol_ButtonHovered, ImGuiCol_HeaderHovered}, raised(0.16));
  paint({ImGuiCol_FrameBgActive, ImGuiCol_ButtonActive, ImGuiCol_HeaderActive}, raised(0.22));
  paint({ImGuiCol_ScrollbarGrab}, raised(0.25));
  paint({ImGuiCol_ScrollbarBg}, palette.surface, 0);
  paint({ImGuiCol_TextSelectedBg}, palette.category(0), 0.5F);
}

const plot::Palette& palette() { return present_palette; }

float px(float length) { return std::max(std::round(length * present_scale), 1.0F); }

plot::Colour category(std::size_t index, const plot::Palette& of) {
  const plot::Colour hue = of.category(index);
  const std::size_t round = index / plot::Palette::category_count % 3;
  return round == 0 ? hue : mix(hue, plot::rgb(round == 1 ? 0x000000 : 0xffffff), 0.4);
}

}  // namespace tessera::viewer
