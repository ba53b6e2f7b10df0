// A scope is a sequence of tasks that are ordered among themselves: the program's, one task's
// children, or a replay. Each task leaves the scope's log in one of two ways:
//   - it is *claimed*, and run in order with no analysis, which is right whenever all earlier tasks
//     are done; or
//   - it is *admitted*: it gets a node and edges, and reaches the policy when it is ready.
// Admitting while a claimed task still runs *overtakes* that task: it gets a node after all, which
// its worker finds when the task returns. So running in order never keeps other workers from work.
#pragma once

#include <atomic>
#include <memory>

#include "failures.hpp"
#include "grain.hpp"
#include "ledger.hpp"
#include "task_log.hpp"

namespace tessera::detail {

/// Somebody who waits for nodes to finish. `notify` may add to the nodes that are ready.
class Waiter {
 public:
  virtual ~Waiter() = default;
  virtual void notify(NodeList& ready) = 0;
};

/// What the tasks of a replay have in common.
struct ReplayInfo {
  Grain* grain = nullptr;
  std::uint64_t size = 1;            ///< Tasks in a repeat.
  std::uint64_t first_sequence = 0;  ///< Is added to the sequence numbers of the scope's tasks.
  std::uint64_t end_sequence = 0;    ///< Where the recording's own nodes stop repeating.
  std::int64_t submitted = 0;
};

class Scope {
 public:
  /// Added to `in_flight` while `waiter` is to be told when it reaches zero.
  static constexpr std::int64_t awaited = std::int64_t{1} << 62U;

  Scope(Engine& engine, std::uint64_t id, std::span<std::byte> first_chunk) noexcept
      : log(first_chunk), engine(engine), id(id) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { delete errors_.load(std::memory_order_relaxed); }

  // These need the scope's lock: the engine's for the program, else the parent's worker's.

  /// The next task, if it may run in order now and `wanted` agrees.
  Record* claim(auto wanted) {
    // Acquire pairs with the decrements of finished nodes, and makes their outputs visible.
    if (claimed != nullptr || in_flight.load(std::memory_order_acquire) != 0) return nullptr;
    Record* record = log.peek();
    if (record == nullptr || !wanted(*record)) return nullptr;
    claimed = record;
    claimed_sequence = log.take();
    log.acknowledge();
    return record;
  }

  /// Ends a claim. Returns the task's node if it was overtaken; the caller has to finish that.
  Node* end_claim() {
    claimed = nullptr;
    return std::exchange(overtaken, nullptr);
  }

  /// Admits up to `most` tasks. `ledger` is set.
  void admit(std::uint64_t most, NodeList& ready) {
    ledger->sweep(log, in_flight.load(std::memory_order_acquire));
    if (claimed != nullptr && overtaken == nullptr) {
      overtaken = &ledger->adopt(*this, *claimed, claimed_sequence);
      overtaken->chunk = log.keep();
    }
    ledger->add_from_log(*this, most);
    // In this order, a thread that reads `taken` and then `in_flight` never misses a task.
    in_flight.fetch_add(ledger->batch_size());
    log.acknowledge();
    ledger->close_batch(ready);
  }

  // Any thread.

  ErrorList& errors() {
    ErrorList* list = errors_.load(std::memory_order_acquire);
    if (list != nullptr) return *list;
    auto made = std::make_unique<ErrorList>();
    return errors_.compare_exchange_strong(list, made.get()) ? *made.release() : *list;
  }
  [[nodiscard]] bool had_errors() const {
    return errors_.load(std::memory_order_acquire) != nullptr;
  }

  /// A task's sequence number as traces and errors give it.
  [[nodiscard]] std::uint64_t position(std::uint64_t sequence) const {
    return replay != nullptr ? replay->first_sequence + sequence : sequence;
  }
  [[nodiscard]] std::size_t iteration(const Record& record, std::uint64_t sequence) const {
    return record.type->counts_iterations ? position(sequence) / replay->size : 0;
  }

  TaskLog log;

  Record* claimed = nullptr;
  std::uint64_t claimed_sequence = 0;
  Node* overtaken = nullptr;
  Ledger* ledger = nullptr;  ///< Lent by the engine when the first task is admitted.
  Scope* outer = nullptr;    ///< In the worker's list of scopes that others may take tasks from.
  std::atomic<Scope*> inner{nullptr};

  alignas(64) std::atomic<std::int64_t> in_flight{0};  ///< Nodes that are not done.
  Waiter* waiter = nullptr;
  alignas(64) Engine& engine;
  std::uint64_t id;  ///< 0 for the program.
  const ReplayInfo* replay = nullptr;

 private:
  std::atomic<ErrorList*> errors_{nullptr};
};

}  // namespace tessera::detail
