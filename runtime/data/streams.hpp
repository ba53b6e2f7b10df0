// Follows the streams of one device, so that the rest of the runtime can speak of points in them
// by number, and never holds a driver's event.
#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <tessera/driver.hpp>
#include <vector>

namespace tessera::detail {

/// A point in a stream. The default one is always reached.
struct Mark {
  int device = 0;
  int stream = 0;
  std::uint64_t number = 0;
};

/// Not synchronised: `Coherence` guards it.
class Streams {
 public:
  /// Gets the device's times for the start and the end of some work.
  using OnTimed = std::function<void(std::int64_t started, std::int64_t ended)>;

  Streams(int index, std::unique_ptr<Device> device);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] int upload() const { return info_.task_streams; }
  [[nodiscard]] int download() const { return info_.task_streams + 1; }

  /// The next `mark` of the stream will report the time of the work that is queued in between.
  void start_timer(int stream);
  /// Marks the end of the work queued so far.
  Mark mark(int stream, OnTimed on_timed = {});
  /// Work queued on the stream from now on follows a mark of this device.
  void follow(int stream, Mark mark);
  [[nodiscard]] Mark last(int stream) const;
  [[nodiscard]] std::size_t pending(int stream) const { return streams_[stream].pending.size(); }

  /// Learns which marks have been reached.
  void poll() noexcept;
  /// Finds out whether a call has failed because the device is lost, even if nothing is queued.
  void probe() noexcept;
  [[nodiscard]] bool reached(Mark mark) const {
    return mark.number <= streams_[mark.stream].reached;
  }

  /// Set once the device has failed. Marks that were not reached by then never will be.
  [[nodiscard]] const std::exception_ptr& lost() const { return lost_; }
  void require_alive() const;

 private:
  struct Point {
    Device::Event started;  // Null unless timed.
    Device::Event ended;
    OnTimed on_timed;
  };
  struct Stream {
    std::deque<Point> pending;  // Those after `reached`.
    std::uint64_t reached = 0;
    Device::Event timer = nullptr;
    std::vector<std::uint64_t> followed;  // For each other stream, the latest mark waited for.
  };

  int index_;
  std::unique_ptr<Device> device_;
  DeviceInfo info_;
  std::vector<Stream> streams_;
  std::exception_ptr lost_;
};

}  // namespace tessera::detail
