// Sums intervals of time over equal slices, at a constant cost for each however long it is.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <tessera/trace.hpp>
#include <vector>

namespace tessera::analysis {

class Coverage {
 public:
  using Time = Trace::Time;

  /// There are `slices` of `width` nanoseconds from `start`. What lies outside is left out.
  Coverage(Time start, double width, std::size_t slices)
      : start_(start),
        width_(width),
        per_width_(1 / width),
        span_(width * static_cast<double>(slices)),
        changes_(slices + 2) {}

  void add(Time from, Time to, double weight = 1) {
    if (from >= to) return;
    step(from, weight);
    step(to, -weight);
  }

  /// For each slice, the sum of weight times nanoseconds. With whole widths and weights it is
  /// exact.
  [[nodiscard]] std::vector<double> sums() && {
    changes_.resize(changes_.size() - 2);
    std::partial_sum(changes_.begin(), changes_.end(), changes_.begin());
    for (double& sum : changes_) sum = std::max(sum, 0.0);
    return std::move(changes_);
  }

 private:
  void step(Time time, double weight) {
    const double offset = std::clamp(static_cast<double>(time - start_), 0.0, span_);
    const auto slice = static_cast<std::ptrdiff_t>(offset * per_width_);
    const double before = offset - static_cast<double>(slice) * width_;
    changes_[static_cast<std::size_t>(slice)] += weight * (width_ - before);
    changes_[static_cast<std::size_t>(slice) + 1] += weight * before;
  }

  Time start_;
  double width_;
  double per_width_;
  double span_;
  std::vector<double> changes_;  // How much each slice's sum exceeds that of the one before.
};

}  // namespace tessera::analysis
