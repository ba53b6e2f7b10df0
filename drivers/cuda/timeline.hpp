// Converts a device's time to the host's, although the two clocks drift apart.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>

namespace tessera::drivers {

/// Times are in nanoseconds. An *anchor* is a moment that both clocks have seen. The conversion
/// changes only at anchors, and by as little as it must, so intervals stay the device's own.
class Timeline {
 public:
  /// The device's clock read `device` at some time from `earliest` to `latest` on the host's.
  void add_anchor(std::int64_t device, std::int64_t earliest, std::int64_t latest) {
    const std::int64_t expected =
        anchors_.empty() ? earliest + ((latest - earliest) / 2) : to_host(device);
    const std::int64_t host = std::clamp(expected, earliest, latest);
    anchors_.push_back({device, host, std::min(expected, host + longest_pause)});
    if (anchors_.size() > anchors_kept) anchors_.pop_front();
  }

  /// Needs an anchor.
  [[nodiscard]] std::int64_t to_host(std::int64_t device) const {
    const auto after = std::ranges::upper_bound(anchors_, device, {}, &Anchor::device);
    if (after == anchors_.begin()) return after->host + (device - after->device);
    const Anchor& anchor = *(after - 1);
    return std::max(anchor.floor, anchor.host + (device - anchor.device));
  }

 private:
  /// Rather than step back, which would put a task before its predecessor, time pauses. A longer
  /// step follows a spell with no anchors, and so with no tasks.
  static constexpr std::int64_t longest_pause = 20'000;
  /// An event older than all of these is converted less exactly.
  static constexpr std::size_t anchors_kept = 4096;

  struct Anchor {
    std::int64_t device;
    std::int64_t host;
    std::int64_t floor;
  };

  std::deque<Anchor> anchors_;
};

}  // namespace tessera::drivers
