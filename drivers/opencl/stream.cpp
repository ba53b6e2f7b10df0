#include "stream.hpp"

#include <array>
#include <utility>
#include <vector>

#include "shapes.hpp"

namespace tessera::drivers::cl {
namespace {

using Triple = std::array<std::size_t, 3>;

/// An offset as the byte, row and plane that OpenCL's rectangles start from.
Triple origin_of(std::size_t offset, const Strided& side) {
  const std::size_t plane = side.plane_pitch == 0 ? 0 : offset / side.plane_pitch;
  offset -= plane * side.plane_pitch;
  return {offset % side.row_pitch, offset / side.row_pitch, plane};
}

}  // namespace

Stream::Stream(cl_context context, cl_device_id device, const Buffers& buffers)
    : buffers_(buffers), queue_(make_queue(context, device)) {}

Stream::~Stream() { clFinish(queue_.get()); }

void Stream::add(std::shared_ptr<Command> command) {
  if (open_) std::exchange(open_, nullptr)->after = command;
  last_ = std::move(command);
  worked_ = true;
  flushed_ = unseen_ = false;
}

void Stream::add_marker() {
  check(enqueue([](cl_command_queue queue, cl_event* event) {
          return clEnqueueMarkerWithWaitList(queue, 0, nullptr, event);
        }),
        "queue a marker");
}

cl_command_queue Stream::lend() {
  if (open_) add_marker();
  lent_ = true;
  return queue_.get();
}

std::shared_ptr<Point> Stream::record(bool timed) {
  if (unseen_) add_marker();
  // Without this the commands need never start, and no other queue may wait for them.
  if (!flushed_) check(clFlush(queue_.get()), "start the queued work");
  flushed_ = true;
  auto point = std::make_shared<Point>();
  point->before = last_;
  point->closes_work = std::exchange(worked_, false);
  point->recorded = clock_now();
  open_ = timed && !point->closes_work ? point : nullptr;
  return point;
}

void Stream::wait(const Point& point) {
  if (!point.before) return;
  cl_event other = point.before->event.get();
  open_.reset();
  check(enqueue([&](cl_command_queue queue, cl_event* event) {
          return clEnqueueBarrierWithWaitList(queue, 1, &other, event);
        }),
        "wait for another queue");
  exclude_from_times();
}

void Stream::copy(Direction direction, const Copy& given) {
  const Copy copy = simplified(given);
  const auto on_both_sides = [&](const auto& holds) { return holds(copy.to) && holds(copy.from); };
  // A rectangle's rows do not overlap, and its planes are a whole number of rows apart. Within one
  // buffer, both sides have the same pitches.
  const bool pitches_agree =
      direction != Direction::within_device ||
      (copy.to.row_pitch == copy.from.row_pitch && copy.to.plane_pitch == copy.from.plane_pitch) ||
      buffers_.find(copy.to.data).memory != buffers_.find(copy.from.data).memory;
  const bool rows_suit = pitches_agree && on_both_sides([&](const Strided& side) {
                           return side.row_pitch >= copy.row_bytes;
                         });
  const bool planes_suit = rows_suit && on_both_sides([&](const Strided& side) {
                             return side.plane_pitch >= copy.rows * side.row_pitch &&
                                    side.plane_pitch % side.row_pitch == 0;
                           });
  if (copy.rows == 1 || planes_suit || (rows_suit && copy.planes == 1)) {
    copy_rectangle(direction, copy);
    return;
  }
  std::vector<Copy> pieces;
  split(copy, copy.row_bytes * (rows_suit ? copy.rows : 1), pieces);
  for (const Copy& piece : pieces) copy_rectangle(direction, simplified(piece));
}

void Stream::copy_rectangle(Direction direction, const Copy& copy) {
  const Strided& to = copy.to;
  const Strided& from = copy.from;
  const OpenclBuffer target = buffers_.find(direction == Direction::to_host ? nullptr : to.data);
  const OpenclBuffer source =
      buffers_.find(direction == Direction::to_device ? nullptr : from.data);

  const auto one_row = [&](cl_command_queue queue, cl_event* event) {
    if (direction == Direction::to_device) {
      return clEnqueueWriteBuffer(queue, target.memory, CL_FALSE, target.offset, copy.row_bytes,
                                  from.data, 0, nullptr, event);
    }
    if (direction == Direction::to_host) {
      return clEnqueueReadBuffer(queue, source.memory, CL_FALSE, source.offset, copy.row_bytes,
                                 to.data, 0, nullptr, event);
    }
    return clEnqueueCopyBuffer(queue, source.memory, target.memory, source.offset, target.offset,
                               copy.row_bytes, 0, nullptr, event);
  };
  const auto many_rows = [&](cl_command_queue queue, cl_event* event) {
    const Triple size{copy.row_bytes, copy.rows, copy.planes};
    const Triple to_origin = origin_of(target.offset, to);
    const Triple from_origin = origin_of(source.offset, from);
    if (direction == Direction::to_device) {
      return clEnqueueWriteBufferRect(queue, target.memory, CL_FALSE, to_origin.data(),
                                      from_origin.data(), size.data(), to.row_pitch, to.plane_pitch,
                                      from.row_pitch, from.plane_pitch, from.data, 0, nullptr,
                                      event);
    }
    if (direction == Direction::to_host) {
      return clEnqueueReadBufferRect(queue, source.memory, CL_FALSE, from_origin.data(),
                                     to_origin.data(), size.data(), from.row_pitch,
                                     from.plane_pitch, to.row_pitch, to.plane_pitch, to.data, 0,
                                     nullptr, event);
    }
    return clEnqueueCopyBufferRect(queue, source.memory, target.memory, from_origin.data(),
                                   to_origin.data(), size.data(), from.row_pitch, from.plane_pitch,
                                   to.row_pitch, to.plane_pitch, 0, nullptr, event);
  };
  check(copy.rows == 1 ? enqueue(one_row) : enqueue(many_rows), "queue a copy");
}

}  // namespace tessera::drivers::cl
