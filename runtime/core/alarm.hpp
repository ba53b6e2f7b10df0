// Calls a function at a time that was asked for, on a thread that exists only once one has been.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

namespace tessera::detail {

class Alarm {
 public:
  explicit Alarm(std::function<void()> ring) : ring_(std::move(ring)) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { stop(); }

  /// In nanoseconds of `clock_now`. The earliest request is kept. Any thread, and `ring` too.
  void set(std::int64_t time);
  /// Whether a call has been due or under way at any moment from that time until now.
  [[nodiscard]] bool pending_since(std::int64_t time) const;
  /// Whether a call has ended after that time.
  [[nodiscard]] bool rang_after(std::int64_t time) const;
  /// No call comes after this.
  void stop();

 private:
  static constexpr std::int64_t never = INT64_MAX;

  void run();

  std::function<void()> ring_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::int64_t time_ = never;
  std::int64_t rang_until_ = INT64_MIN;  // The end of the last call.
  bool ringing_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tessera::detail
