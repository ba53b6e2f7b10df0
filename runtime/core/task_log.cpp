#include "task_log.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace tessera::detail {
namespace {

// Chunks double in size, so that a task with a dozen children takes little. One slow task keeps a
// whole chunk alive, which speaks against larger ones.
constexpr std::size_t least_chunk_bytes = std::size_t{2} << 10U;
constexpr std::size_t full_chunk_bytes = std::size_t{32} << 10U;

void free_list(Chunk* chunk) {
  while (chunk != nullptr) {
    Chunk* next = chunk->next;
    if (chunk->bytes != 0) ::operator delete(chunk);
    chunk = next;
  }
}

}  // namespace

void TaskLog::add_chunk(std::size_t record_bytes) {
  const std::size_t usual =
      std::clamp<std::size_t>(std::size_t{2} * tail_->bytes, least_chunk_bytes, full_chunk_bytes);
  const std::size_t bytes = std::max(usual, sizeof(Chunk) + record_bytes + sizeof(void*));
  // Only the writer pops, so the top cannot be popped and pushed again behind its back.
  Chunk* spare = bytes == full_chunk_bytes ? spare_.load(std::memory_order_acquire) : nullptr;
  while (spare != nullptr &&
         !spare_.compare_exchange_weak(spare, spare->next, std::memory_order_acquire)) {
  }
  auto* chunk = ::new (spare != nullptr ? spare : ::operator new(bytes)) Chunk;
  chunk->bytes = static_cast<std::uint32_t>(bytes);
  allocated_.fetch_add(bytes, std::memory_order_relaxed);

  ::new (write_) const ClosureType*(nullptr);
  tail_->next = chunk;
  tail_ = chunk;
  write_ = chunk->records();
  write_end_ = reinterpret_cast<std::byte*>(chunk) + bytes - sizeof(void*);
}

void TaskLog::leave_chunk() {
  // A chunk is empty if the closure that it was made for threw while it was being moved in.
  while (reinterpret_cast<Record*>(read_)->type == nullptr) {
    Chunk* left = std::exchange(head_, head_->next);
    read_ = head_->records();
    if (!playing_) let_go(left);
  }
}

void TaskLog::recycle(Chunk* chunk) {
  if (chunk->bytes == 0) return;
  allocated_.fetch_sub(chunk->bytes, std::memory_order_relaxed);
  if (chunk->bytes != full_chunk_bytes) {
    ::operator delete(chunk);
    return;
  }
  chunk->next = spare_.load(std::memory_order_relaxed);
  while (!spare_.compare_exchange_weak(chunk->next, chunk, std::memory_order_release,
                                       std::memory_order_relaxed)) {
  }
}

void TaskLog::free_chunks() {
  free_list(head_);
  free_list(spare_.load(std::memory_order_acquire));
}

void TaskLog::play(const TaskLog& recorded) {
  playing_ = true;
  head_ = recorded.head_;
  read_ = head_->records();
  written_.store(next_ + recorded.written(), std::memory_order_release);
}

void TaskLog::skip(std::uint64_t count) {
  known_ = next_ += count;
  written_.store(next_, std::memory_order_release);
  acknowledge();
}

}  // namespace tessera::detail
