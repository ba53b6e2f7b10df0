// What a thread is doing for the runtime: the task that it runs, and the recording that it makes.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>

#include "loans.hpp"
#include "private_copies.hpp"
#include "scope.hpp"

namespace tessera::detail {

class CpuWorker;
class Recorder;

/// The scope of a task's children. It lives on the task's stack.
struct Children {
  // NOLINTNEXTLINE(*-member-init): clearing the chunk would cost more than a child does
  Children(Engine& engine, std::uint64_t id) noexcept : scope(engine, id, first_chunk) {}

  alignas(Chunk) std::array<std::byte, 1024> first_chunk;
  Scope scope;
  bool offered = false;            ///< It is in its worker's list. Only the parent changes this.
  std::uint64_t joined_until = 0;  ///< Children before this one are done.
};

/// What few tasks need.
struct FrameExtras {
  Loans loans;
  CopyRings copies;
  std::unordered_map<const Piece*, bool> held;  ///< With whether it is writable. For long lists.
  /// Its own private copies, by the store that they stand for. Made when a child reduces.
  std::optional<std::unordered_multimap<const Store*, Piece*>> own_copies;
  int open_holds = 0;
  FailurePtr failure;  ///< What it threw, or what cancelled it.
  ReplayInfo replay;   ///< If the task is a replay.
};

/// A running task.
struct Frame {
  Frame(Engine& engine, CpuWorker* worker, int worker_index, const Record& record) noexcept;
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  FrameExtras& extras() {
    if (!made_extras) made_extras = std::make_unique<FrameExtras>();
    return *made_extras;
  }

  [[nodiscard]] bool has_unfinished_business() const {
    return made_extras != nullptr ||
           (children != nullptr && (children->joined_until != children->scope.log.written() ||
                                    children->scope.had_errors()));
  }

  Engine& engine;
  CpuWorker* worker;  ///< Null on a device.
  int worker_index;
  const Record& record;
  Frame* outer;              ///< The task that this one runs inside of, on the same stack.
  std::uint64_t serial = 0;  ///< Set when it first makes data.
  std::unique_ptr<FrameExtras> made_extras;
  Children* children = nullptr;
  /// Raw, because most tasks have no children and should not pay for them.
  alignas(Children) std::array<std::byte, sizeof(Children)> room_for_children;
};

struct ThreadState {
  Frame* frame = nullptr;
  Recorder* recorder = nullptr;
};

/// Read at every submit. The initial-exec model makes that one load instead of a call.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;

// NOLINTNEXTLINE(*-member-init)
inline Frame::Frame(Engine& engine, CpuWorker* worker, int worker_index,
                    const Record& record) noexcept
    : engine(engine),
      worker(worker),
      worker_index(worker_index),
      record(record),
      outer(this_thread.frame) {
  this_thread.frame = this;
}

inline Frame::~Frame() {
  this_thread.frame = outer;
  if (children != nullptr) children->~Children();
}

/// The task of this engine that the thread is running, if any.
inline Frame* frame_in(const Engine& engine) {
  Frame* frame = this_thread.frame;
  return frame != nullptr && &frame->engine == &engine ? frame : nullptr;
}

}  // namespace tessera::detail
