#include "window/chart.hpp"

#include <cmath>

#include "window/fonts.hpp"

namespace tessera::viewer {
namespace {

float x_at(Rect area, double place) {
  return std::round(area.left + area.width() * static_cast<float>(place));
}

float y_at(const plot::Plot& chart, Rect area, double value) {
  const double place = std::clamp(chart.y.place(value), 0.0, 1.0);
  return std::round(area.bottom - area.height() * static_cast<float>(place));
}

void draw_title(const plot::Plot& chart, Rect line) {
  for (std::size_t i = chart.series.size(); chart.series.size() > 1 && i-- > 0;) {
    const plot::Series& series = chart.series[i];
    text_at({line.right, line.middle()}, series.name, palette().faint_text, 1);
    line.right -= width_of(series.name) + px(16);
    fill({line.right, line.middle() - px(5), line.right + px(11), line.middle() + px(6)},
         ink(category(series.colour)), px(2));
    line.right -= px(12);
  }
  ImGui::PushFont(bold_font());
  text_in(line, chart.title, palette().text);
  ImGui::PopFont();
}

void draw_axes(const plot::Plot& chart, Rect area) {
  std::vector<plot::Tick> levels = chart.y.ticks(std::max(2.0F, area.height() / px(26)));
  if (levels.size() < 2) levels.push_back({chart.y.high, plot::format(chart.y.high, chart.y.unit)});
  for (const plot::Tick& tick : levels) {
    const float y = y_at(chart, area, tick.value);
    fill({area.left, y, area.right, y + 1}, ink(palette().grid));
    text_at({area.left - px(6), y}, tick.label, palette().faint_text, 1);
  }
  for (const plot::Tick& tick : chart.x.ticks(std::max(2.0F, area.width() / px(58)))) {
    const float x = x_at(area, chart.x.place(tick.value));
    const float half = width_of(tick.label) / 2;
    fill({x, area.bottom, x + 1, area.bottom + px(4)}, ink(palette().faint_text));
    text_at({std::min(x, area.right - half), area.bottom + px(13)}, tick.label,
            palette().faint_text, 0.5F);
  }
}

void draw_series(const plot::Plot& chart, const plot::Series& series, Rect area) {
  const plot::Colour colour = category(series.colour);
  const auto count = static_cast<double>(series.values.size());
  float before = area.bottom;
  for (std::size_t i = 0; i < series.values.size(); ++i) {
    const float left = x_at(area, static_cast<double>(i) / count);
    const float right = x_at(area, static_cast<double>(i + 1) / count);
    const float y = y_at(chart, area, series.values[i]);
    if (chart.style == plot::Plot::Style::bars) {
      const float top = series.values[i] > 0 ? std::min(y, area.bottom - px(2)) : y;
      fill({left, top, right - 1, area.bottom}, ink(colour));
    } else if (right > left) {
      fill({left, y, right, area.bottom}, ink(colour, 0.22F));
      fill({left, y - 1, right, y - 1 + px(2)}, ink(colour));
      fill({left, std::min(y, before), left + px(1), std::max(y, before)}, ink(colour));
      before = y;
    }
  }
}

void show_values(const plot::Plot& chart, Rect area) {
  const float x = ImGui::GetMousePos().x;
  const double place = std::clamp((x - area.left) / area.width(), 0.0F, 0.9999F);
  fill({x, area.top, x + 1, area.bottom}, ink(palette().text, 0.5F));
  const Tooltip tooltip;
  heading(plot::format(chart.x.value_at(place), chart.x.unit));
  for (const plot::Series& series : chart.series) {
    if (series.values.empty()) continue;
    const auto index = static_cast<std::size_t>(place * static_cast<double>(series.values.size()));
    swatch(category(series.colour));
    fact(series.name, plot::format(series.values[index], chart.y.unit));
  }
}

}  // namespace

Rect draw_chart(const plot::Plot& chart, Rect place) {
  const Rect area{place.left + px(62), place.top + px(30), place.right,
                  std::max(place.bottom - px(24), place.top + px(36))};
  draw_title(chart, {place.left, place.top, place.right, place.top + px(20)});
  draw_axes(chart, area);
  for (const plot::Series& series : chart.series) draw_series(chart, series, area);
  ImGui::PushID(&chart);
  claim("chart", area);
  ImGui::PopID();
  if (ImGui::IsItemHovered()) show_values(chart, area);
  return area;
}

}  // namespace tessera::viewer
