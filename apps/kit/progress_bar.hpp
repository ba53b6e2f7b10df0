// A line on standard error that shows how far a long run has come.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace tessera::kit {

/// A thread of its own draws it, so that reporting costs a worker no more than a store.
class ProgressBar {
 public:
  explicit ProgressBar(bool visible);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Starts again from nothing, under this name.
  void begin(std::string stage);
  /// Any thread. Reports may come out of order; the bar keeps to the larger.
  void advance(double fraction);
  /// Wipes the line and draws nothing until the next `begin`.
  void clear();

 private:
  void draw_until_closed();

  std::atomic<double> fraction_ = 0;
  std::mutex mutex_;  // Guards the terminal and the next four.
  std::string stage_;
  std::chrono::steady_clock::time_point start_;
  bool drawn_ = false;
  bool closed_ = false;
  std::condition_variable wake_;
  std::thread painter_;
};

}  // namespace tessera::kit
