// The tasks of one scope in submission order: a queue of records of varying size.
//
// There is one writer and one reader at a time, each under a lock of its own, so that submitting
// touches nothing that workers write. A record stays where it was written until its task is done.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "prefetch.hpp"
#include "record.hpp"

namespace tessera::detail {

struct alignas(16) Chunk {
  Chunk* next = nullptr;
  std::uint32_t bytes = 0;  ///< Of the allocation. 0 if the log did not allocate it.
  std::uint32_t users = 1;  ///< The reader while it is here, and the nodes of its records.

  std::byte* records() { return reinterpret_cast<std::byte*>(this + 1); }
};

class TaskLog {
 public:
  /// `first_chunk` is aligned like a `Chunk`, and outlives the log.
  explicit TaskLog(std::span<std::byte> first_chunk) noexcept
      : tail_(::new(first_chunk.data()) Chunk),
        write_(tail_->records()),
        write_end_(first_chunk.data() + first_chunk.size() - sizeof(void*)),
        head_(tail_),
        read_(write_) {}
  TaskLog(const TaskLog&) = delete;
  TaskLog& operator=(const TaskLog&) = delete;
  ~TaskLog() {
    if (tail_->bytes != 0) free_chunks();
  }

  // The writer's side.

  /// Room for a record of up to `bytes` bytes.
  std::byte* reserve(std::size_t bytes) {
    if (static_cast<std::size_t>(write_end_ - write_) < bytes) [[unlikely]]
      add_chunk(bytes);
    return write_;
  }
  /// A worker read the coming lines a window ago; asking for them early hides the wait.
  void prefetch_room() const {
    for (const std::size_t ahead : {512, 576, 640}) prefetch_to_write(write_ + ahead);
  }
  /// The record that was built in the reserved room.
  [[nodiscard]] const Record& unpublished() const { return *reinterpret_cast<Record*>(write_); }
  /// Hands that record to the reader.
  void publish() {
    write_ += unpublished().bytes;
    // Pairs with the acquire in `written`, and publishes the record.
    written_.store(written_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  // The reader's side.

  /// The oldest record that has not been taken, or null.
  Record* peek() {
    if (next_ == known_) known_ = written();
    if (next_ == known_) return nullptr;
    if (reinterpret_cast<Record*>(read_)->type == nullptr) [[unlikely]]
      leave_chunk();
    return reinterpret_cast<Record*>(read_);
  }
  /// Whether `peek` would have to look at what the writer has done since its last look.
  [[nodiscard]] bool caught_up() const { return next_ == known_; }
  /// Moves past the record that `peek` gave, and returns its sequence number.
  std::uint64_t take() {
    read_ += reinterpret_cast<Record*>(read_)->bytes;
    return next_++;
  }
  /// Lets `taken` count what `take` has taken. Until then those records still count as backlog.
  void acknowledge() { taken_.store(next_, std::memory_order_release); }
  /// Keeps the record that was taken last in place, until the result is given to `let_go`.
  Chunk* keep() {
    if (playing_) return nullptr;
    ++head_->users;
    return head_;
  }
  void let_go(Chunk* chunk) {
    if (chunk != nullptr && --chunk->users == 0) recycle(chunk);
  }

  // For a replay, on a log that is drained and that no other thread can see.

  /// The records of a log that is never read itself become this one's backlog.
  void play(const TaskLog& recorded);
  /// Leaves out some sequence numbers.
  void skip(std::uint64_t count);

  // Any thread.

  [[nodiscard]] std::uint64_t written() const { return written_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint64_t taken() const { return taken_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint64_t backlog() const {
    const std::uint64_t before = taken();
    return written() - before;
  }
  [[nodiscard]] std::size_t allocated_bytes() const {
    return allocated_.load(std::memory_order_relaxed);
  }

 private:
  void add_chunk(std::size_t record_bytes);
  void leave_chunk();
  void recycle(Chunk* chunk);
  void free_chunks();

  alignas(64) Chunk* tail_;
  std::byte* write_;
  std::byte* write_end_;  // Leaves room for the mark that ends a chunk.
  std::atomic<std::uint64_t> written_{0};
  std::atomic<Chunk*> spare_{nullptr};  // Full-size chunks, pushed by the reader.
  std::atomic<std::size_t> allocated_{0};

  alignas(64) Chunk* head_;
  std::byte* read_;
  std::uint64_t next_ = 0;
  std::uint64_t known_ = 0;  // The reader's last look at written_.
  std::atomic<std::uint64_t> taken_{0};
  bool playing_ = false;
};

}  // namespace tessera::detail
