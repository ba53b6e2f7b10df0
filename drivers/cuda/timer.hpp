// Tells when a device reached an event.
#pragma once

#include <cstdint>

#include "api.hpp"
#include "timeline.hpp"

namespace tessera::drivers {

/// CUDA gives only the time between two events, as a float, which is good to seven digits. So the
/// timer measures from a recent event of its own. The device is current in every call.
class Timer {
 public:
  Timer();

  /// Takes a new anchor if the last is old. To be called often while timed events are pending.
  void refresh();
  /// On `clock_now`. The event is a timed one, and was reached.
  [[nodiscard]] std::int64_t time_of(cudaEvent_t event) const;

 private:
  void take_anchor(std::int64_t patience);
  [[nodiscard]] std::int64_t device_time_of(cudaEvent_t event) const;

  OwnedStream stream_ = make_stream(true);  ///< Holds no work, so it reaches events at once.
  OwnedEvent anchor_ = make_event(true);
  OwnedEvent next_anchor_ = make_event(true);
  std::int64_t anchor_time_ = 0;  ///< On the device's clock.
  std::int64_t last_try_ = 0;
  Timeline timeline_;
};

}  // namespace tessera::drivers
