#include "streams.hpp"

#include <utility>

namespace tessera::detail {

Streams::Streams(int index, std::unique_ptr<Device> device)
    : index_(index), device_(std::move(device)), info_(device_->info()), streams_(download() + 1) {
  for (Stream& stream : streams_) stream.followed.resize(streams_.size());
}

void Streams::start_timer(int stream) {
  if (streams_[stream].timer == nullptr) streams_[stream].timer = device_->record(stream, true);
}

Mark Streams::mark(int stream, OnTimed on_timed) {
  Stream& state = streams_[stream];
  Device::Event ended = device_->record(stream, state.timer != nullptr);
  state.pending.push_back({std::exchange(state.timer, nullptr), ended, std::move(on_timed)});
  return last(stream);
}

void Streams::follow(int stream, Mark mark) {
  std::uint64_t& followed = streams_[stream].followed[mark.stream];
  if (mark.stream == stream || reached(mark) || mark.number <= followed) return;
  const Stream& other = streams_[mark.stream];
  device_->wait(stream, other.pending[mark.number - other.reached - 1].ended);
  followed = mark.number;
}

Mark Streams::last(int stream) const {
  return {index_, stream, streams_[stream].reached + pending(stream)};
}

void Streams::poll() noexcept {
  if (lost_) return;
  try {
    for (Stream& stream : streams_) {
      while (!stream.pending.empty() && device_->reached(stream.pending.front().ended)) {
        const Point& point = stream.pending.front();
        if (point.started != nullptr) {
          if (point.on_timed) {
            point.on_timed(device_->time_of(point.started), device_->time_of(point.ended));
          }
          device_->recycle(point.started);
        }
        device_->recycle(point.ended);
        stream.pending.pop_front();
        ++stream.reached;
      }
    }
  } catch (...) {
    lost_ = std::current_exception();
  }
}

void Streams::probe() noexcept {
  if (lost_) return;
  try {
    mark(upload());
  } catch (...) {
    lost_ = std::current_exception();
  }
  poll();
}

void Streams::require_alive() const {
  if (lost_) std::rethrow_exception(lost_);
}

}  // namespace tessera::detail
