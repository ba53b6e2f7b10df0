#include "alarm.hpp"

#include <tessera/driver.hpp>

namespace tessera::detail {

void Alarm::set(std::int64_t time) {
  const std::lock_guard lock(mutex_);
  if (time >= time_ || stopping_) return;
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  time_ = time;
  changed_.notify_one();
}

bool Alarm::pending_since(std::int64_t time) const {
  const std::lock_guard lock(mutex_);
  return time_ != never || ringing_ || rang_until_ >= time;
}

bool Alarm::rang_after(std::int64_t time) const {
  const std::lock_guard lock(mutex_);
  return rang_until_ > time;
}

void Alarm::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void Alarm::run() {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    if (time_ == never) {
      changed_.wait(lock);
    } else if (const std::int64_t left = time_ - clock_now(); left > 0) {
      changed_.wait_for(lock, std::chrono::nanoseconds{left});
    } else {
      time_ = never;
      ringing_ = true;
      lock.unlock();
      ring_();
      lock.lock();
      ringing_ = false;
      rang_until_ = clock_now();
    }
  }
}

}  // namespace tessera::detail
