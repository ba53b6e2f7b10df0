#include "plot/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace tessera::plot {
namespace {

struct Scale {
  double size;
  const char* suffix;
};

/// The greatest scale in which a value does not round to less than 1.
Scale scale_for(double value, Unit unit) {
  static constexpr Scale times[] = {{1e-9, " ns"}, {1e-6, " us"}, {1e-3, " ms"}, {1, " s"}};
  static constexpr Scale sizes[] = {
      {1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}, {0x1p40, " TiB"}};
  static constexpr Scale energies[] = {
      {1e-6, " uJ"}, {1e-3, " mJ"}, {1, " J"}, {1e3, " kJ"}, {1e6, " MJ"}};
  static constexpr Scale powers[] = {{1e-3, " mW"}, {1, " W"}, {1e3, " kW"}, {1e6, " MW"}};
  if (unit == Unit::count) return {1, ""};
  if (unit == Unit::fraction) return {0.01, "%"};
  std::span<const Scale> scales = sizes;
  if (unit == Unit::seconds) scales = times;
  if (unit == Unit::joules) scales = energies;
  if (unit == Unit::watts) scales = powers;
  std::size_t i = 0;
  while (i + 1 < scales.size() && std::abs(value) >= 0.9995 * scales[i + 1].size) ++i;
  return scales[i];
}

std::string whole(double number) {
  if (!(std::abs(number) < 1e18)) return fmt::format("{:.3g}", number);
  const std::string digits =
      fmt::to_string(fmt::group_digits(static_cast<std::uint64_t>(std::round(std::abs(number)))));
  return number <= -0.5 ? "-" + digits : digits;
}

/// The least of 1, 2, 5, 10, 20 and so on, up or down, that is not below a value.
double round_up(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= value * (1 - 1e-9)) return factor * power;
  }
  return 10 * power;
}

std::vector<Tick> even_ticks(const Axis& axis, int most) {
  const Scale scale = scale_for(std::max(std::abs(axis.low), std::abs(axis.high)), axis.unit);
  const double low = axis.low / scale.size;
  const double high = axis.high / scale.size;
  double step = round_up((high - low) / std::max(1, most - 1));
  if (axis.unit == Unit::count && high - low >= 1) step = std::max(step, 1.0);
  const int decimals = std::clamp(-static_cast<int>(std::floor(std::log10(step) + 1e-9)), 0, 12);
  const double first = std::ceil(low / step - 1e-6);
  std::vector<Tick> ticks;
  for (int i = 0; i < most && (first + i) * step <= high + step * 1e-6; ++i) {
    const double value = (first + i) * step;
    const std::string number =
        decimals == 0 ? whole(value) : fmt::format("{:.{}f}", value, decimals);
    ticks.push_back({value * scale.size, value == 0 ? "0" : number + scale.suffix});
  }
  return ticks;
}

std::vector<Tick> logarithmic_ticks(const Axis& axis, int most) {
  const auto first = static_cast<int>(std::floor(std::log10(axis.low)));
  const auto last = static_cast<int>(std::ceil(std::log10(axis.high)));
  // Stride 0 has 1, 2 and 5 in each decade. The others have every so many powers of ten.
  for (int stride = 0;; ++stride) {
    std::vector<Tick> ticks;
    for (int exponent = first; exponent <= last; exponent += std::max(1, stride)) {
      for (const double factor : {1, 2, 5}) {
        const double value = factor * std::pow(10, exponent);
        const bool inside = value >= axis.low * (1 - 1e-9) && value <= axis.high * (1 + 1e-9);
        if (inside && (factor == 1 || stride == 0)) {
          ticks.push_back({value, format(value, axis.unit)});
        }
      }
    }
    if (std::ssize(ticks) <= most) return ticks;
  }
}

}  // namespace

std::string format(double value, Unit unit) {
  if (value == 0) return unit == Unit::fraction ? "0%" : "0";
  const Scale scale = scale_for(value, unit);
  const double number = value / scale.size;
  const bool indivisible = scale.size == 1e-9 || (unit == Unit::bytes && scale.size == 1);
  return (indivisible || std::abs(number) >= 999.5 ? whole(number)
                                                   : fmt::format("{:.3g}", number)) +
         scale.suffix;
}

double Axis::place(double value) const {
  if (!(high > low)) return 0;
  return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

double Axis::value_at(double place) const {
  return logarithmic ? low * std::pow(high / low, place) : low + place * (high - low);
}

std::vector<Tick> Axis::ticks(int most) const {
  if (!(high > low) || !std::isfinite(high - low) || most < 1) return {};
  return logarithmic && low > 0 && high >= 5 * low ? logarithmic_ticks(*this, most)
                                                   : even_ticks(*this, most);
}

void Plot::fit_y() {
  double greatest = 0;
  for (const Series& one : series) {
    for (const double value : one.values) greatest = std::max(greatest, value);
  }
  if (greatest == 0 || y.unit == Unit::count) greatest = std::max(greatest, 1.0);
  const double size = scale_for(greatest, y.unit).size;
  const double step = round_up(greatest / size / 5) * size;
  y.low = 0;
  y.high = std::max(greatest, std::ceil(greatest / step - 1e-9) * step);
}

}  // namespace tessera::plot
