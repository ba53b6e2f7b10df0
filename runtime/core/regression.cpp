#include "regression.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::detail {
namespace {

constexpr std::size_t most_points = 5;
// Between sizes that are closer than this factor, noise outweighs the slope.
constexpr double least_spacing = 1.25;
constexpr double steepest_power = 3;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

std::optional<double> fit_time(std::vector<Timing> known, double bytes) {
  std::erase_if(known, [](Timing timing) { return timing.bytes <= 0 || timing.seconds <= 0; });
  if (known.empty() || bytes <= 0) return std::nullopt;

  // From here on both are logarithms, and the wanted size is at zero.
  for (Timing& timing : known) timing = {std::log(timing.bytes / bytes), std::log(timing.seconds)};
  std::vector<Timing> points;
  while (!known.empty() && points.size() < most_points) {
    const Timing nearest = std::ranges::min(known, {}, [](Timing t) { return std::abs(t.bytes); });
    points.push_back(nearest);
    std::erase_if(known, [&](Timing timing) {
      return std::abs(timing.bytes - nearest.bytes) < std::log(least_spacing);
    });
  }
  if (std::abs(points[0].bytes) > std::log(points.size() > 1 ? 64.01 : 2.01)) return std::nullopt;

  std::vector<double> slopes;
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      slopes.push_back((points[i].seconds - points[j].seconds) /
                       (points[i].bytes - points[j].bytes));
    }
  }
  const double power = slopes.empty() ? 1 : std::clamp(median(slopes), 0.0, steepest_power);
  std::vector<double> estimates(std::min<std::size_t>(points.size(), 3));
  for (std::size_t i = 0; i < estimates.size(); ++i)
    estimates[i] = points[i].seconds - power * points[i].bytes;
  return std::exp(median(estimates));
}

}  // namespace tessera::detail
