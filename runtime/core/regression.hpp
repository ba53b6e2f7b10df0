// The time of a kernel on a size that it has not run on, from the sizes that it has.
#pragma once

#include <optional>
#include <vector>

namespace tessera::detail {

struct Timing {
  double bytes = 0;
  double seconds = 0;
};

/// Fits `seconds = a * bytes^b` to the few nearest sizes, because launch costs and caches bend the
/// curve over a wide range. The fit is Theil and Sen's, by medians, so one bad time does not tilt
/// it. It reaches 64 times past a known size, or twice if only one size is known.
std::optional<double> fit_time(std::vector<Timing> known, double bytes);

}  // namespace tessera::detail
