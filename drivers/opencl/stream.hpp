// A queue, and the points in it that the runtime waits for and times.
//
// A point is the last command before it, so it costs no call. Times come from kernels and copies,
// because some vendors give markers none, or wrong ones.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <tessera/driver.hpp>

#include "api.hpp"
#include "buffers.hpp"

namespace tessera::drivers::cl {

struct Interval {
  std::int64_t started;
  std::int64_t ended;
};

struct Command {
  OwnedEvent event{};
  /// The host's clock before and after the call that queued it.
  std::int64_t earliest = 0;
  std::int64_t latest = 0;
  std::int64_t seen_done = 0;       ///< The host's clock when it was found complete, or 0.
  std::optional<Interval> times{};  ///< Once they have been asked for.
};

struct Point {
  std::shared_ptr<Command> before{};  ///< Null in a stream that has had no command.
  /// For a timed point that opens some work: the first command of that work.
  std::shared_ptr<Command> after{};
  bool closes_work = false;
  std::int64_t recorded = 0;
};

/// One thread at a time may call it.
class Stream {
 public:
  Stream(cl_context context, cl_device_id device, const Buffers& buffers);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  /// Waits for the work that is queued.
  ~Stream();

  /// `call(queue, &event)` is one of the `clEnqueue` functions, whose status this returns.
  [[nodiscard]] cl_int enqueue(const auto& call) {
    auto command = std::make_shared<Command>();
    cl_event event = nullptr;
    command->earliest = clock_now();
    const cl_int status = call(queue_.get(), &event);
    if (status != CL_SUCCESS) return status;
    command->latest = clock_now();
    command->event.reset(event);
    add(std::move(command));
    return status;
  }

  void copy(Direction direction, const Copy& given);
  std::shared_ptr<Point> record(bool timed);
  void wait(const Point& point);

  /// The queue, for commands that this object does not see.
  cl_command_queue lend();
  /// Such commands may have come since the last call.
  void end_task() { unseen_ = lent_; }
  /// What is queued so far only prepares the work that a timed point would open.
  void exclude_from_times() { worked_ = false; }

 private:
  void add(std::shared_ptr<Command> command);
  void add_marker();
  void copy_rectangle(Direction direction, const Copy& copy);

  const Buffers& buffers_;
  OwnedQueue queue_;
  std::shared_ptr<Command> last_;
  std::shared_ptr<Point> open_;  ///< A timed point that has no `after` yet.
  bool worked_ = false;          ///< Since the last point.
  bool flushed_ = true;
  bool lent_ = false;
  bool unseen_ = false;  ///< `last_` may not be the last command in the queue.
};

}  // namespace tessera::drivers::cl
