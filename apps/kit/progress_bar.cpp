#include "progress_bar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

namespace tessera::kit {
namespace {

// Often enough to look alive. A stage that is shorter than this never shows.
constexpr std::chrono::milliseconds redraw_interval{200};
constexpr std::size_t bar_columns = 30;
constexpr const char* wipe_line = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(bool visible) {
  if (visible) painter_ = std::thread([this] { draw_until_closed(); });
}

ProgressBar::~ProgressBar() {
  clear();
  if (!painter_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  wake_.notify_one();
  painter_.join();
}

void ProgressBar::begin(std::string stage) {
  clear();
  const std::scoped_lock lock(mutex_);
  stage_ = std::move(stage);
  start_ = std::chrono::steady_clock::now();
  fraction_ = 0;
}

void ProgressBar::advance(double fraction) {
  // Relaxed, and no compare-and-swap: it publishes nothing, and the next report mends a lost one.
  // Steps too small to see are dropped, so that workers do not fight over the cache line.
  constexpr double least_step = 0.001;
  if (fraction > fraction_.load(std::memory_order_relaxed) + least_step) {
    fraction_.store(std::min(fraction, 1.0), std::memory_order_relaxed);
  }
}

void ProgressBar::clear() {
  const std::scoped_lock lock(mutex_);
  stage_.clear();
  if (drawn_) std::fputs(wipe_line, stderr);
  drawn_ = false;
}

void ProgressBar::draw_until_closed() {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, redraw_interval, [&] { return closed_; })) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    if (stage_.empty() || spent < redraw_interval) continue;
    std::string line = fmt::format("{}{} {:.1f} s", wipe_line, stage_, spent.count());
    if (const double fraction = fraction_; fraction > 0) {
      const std::string done(static_cast<std::size_t>(fraction * bar_columns), '#');
      line += fmt::format(" [{:<{}}] {:3.0f}%", done, bar_columns, 100 * fraction);
    }
    std::fputs(line.c_str(), stderr);
    drawn_ = true;
  }
}

}  // namespace tessera::kit
