// A task's children. They stay in its log, where they cost almost nothing, and the task runs them
// in order on its own stack when it waits. An idle worker that wants some has them admitted, and
// then the task is suspended until they are done.
#include <fmt/core.h>

#include <algorithm>
#include <tessera/error.hpp>

#include "execution.hpp"

namespace tessera::detail {
namespace {

bool conflict(const Record& child, std::span<const Use> uses) {
  return std::ranges::any_of(child.uses(), [&](const Use& theirs) {
    return theirs.piece != nullptr && std::ranges::any_of(uses, [&](const Use& use) {
             return use.piece == theirs.piece && (writes(use.mode) || writes(theirs.mode));
           });
  });
}

/// A suspended task resumes only when its worker's next task has ended, which may be long after its
/// children. So one with a priority keeps its worker for as long as its children keep ending.
void stay_while_children_end(const Scope& scope) {
  constexpr std::int64_t longest_pause = 5'000;  // Nanoseconds.
  constexpr std::int64_t most_children = 32;     // With more, the worker had better help.
  std::int64_t left = scope.in_flight.load(std::memory_order_relaxed);
  if (left > most_children) return;
  for (std::int64_t since = clock_now(); left > 0 && clock_now() - since < longest_pause; relax()) {
    const std::int64_t now_left = scope.in_flight.load(std::memory_order_relaxed);
    if (std::exchange(left, now_left) != now_left) since = clock_now();
  }
}

}  // namespace

CpuWorker& cpu_worker_of(const Frame& frame, const char* what) {
  if (frame.worker == nullptr) {
    throw Error(
        fmt::format("task '{}' runs on a device, where it cannot {}. Do that in a task on a CPU",
                    frame.record.name(), what));
  }
  return *frame.worker;
}

/// Needs `children_lock`.
void CpuWorker::withdraw(Children& children) {
  if (!std::exchange(children.offered, false)) return;
  Scope& scope = children.scope;
  Scope* inner = scope.inner.load(std::memory_order_relaxed);
  (scope.outer != nullptr ? scope.outer->inner : outermost_)
      .store(inner, std::memory_order_relaxed);
  (inner != nullptr ? inner->outer : innermost_) = scope.outer;
}

void CpuWorker::admit_children(Children& children) {
  NodeList ready;
  {
    const std::lock_guard lock(children_lock);
    // The task may be about to wait for the last record. Only a replay's come without limit.
    const bool all = children.scope.replay == nullptr;
    engine_.admit_children_locked(children.scope, all ? UINT64_MAX : engine_.options.window, ready);
    withdraw(children);
  }
  engine_.route(ready, index_);
}

/// `wanted` is asked before each child, and `count` is called after it.
[[gnu::always_inline]] inline void CpuWorker::run_children(Children& children, auto wanted,
                                                           auto count) {
  if (!current_->can_nest()) return;
  Scope& scope = children.scope;
  const auto eligible = [&](const Record& child) {
    return may_run_in_order(child) && wanted(child);
  };
  // No other thread can see a scope that is not offered.
  bool locked = children.offered;
  if (locked) children_lock.lock();
  for (bool follows = false;; follows = true) {
    Record* child = scope.claim(eligible);
    if (locked) {
      // Nothing lies behind the last child, so it need not be overtaken.
      if (child != nullptr && scope.log.backlog() == 0) withdraw(children);
      children_lock.unlock();
    }
    if (child == nullptr) return;
    execute(*child, scope, scope.claimed_sequence, follows);
    count();

    locked = children.offered;
    if (locked) children_lock.lock();
    if (Node* node = scope.end_claim()) [[unlikely]] {
      children_lock.unlock();
      NodeList ready;
      engine_.finish(*node, ready);
      engine_.route(ready, index_);
      return;
    }
  }
}

void CpuWorker::run_children_using(Children& children, std::span<const Use> uses) {
  if (children.scope.log.backlog() == 0) return;
  const Pause pause(*this, children, false);
  run_children(
      children, [&](const Record& child) { return short_of_stacks() || conflict(child, uses); },
      [] {});
}

bool CpuWorker::none_conflict(Children& children, const Use& use) {
  Scope& scope = children.scope;
  const std::lock_guard lock(children_lock);
  if (scope.in_flight.load(std::memory_order_acquire) != 0) return false;
  const std::uint64_t backlog = scope.log.backlog();
  return backlog == 0 || (backlog == 1 && !conflict(*scope.log.peek(), {&use, 1}));
}

/// `run_in_order` runs as many of the children as it can.
[[gnu::always_inline]] inline void CpuWorker::finish_children(Children& children,
                                                              auto run_in_order) {
  Scope& scope = children.scope;
  for (;;) {
    run_in_order();
    if (!children.offered && scope.ledger == nullptr && scope.log.backlog() == 0) [[likely]]
      break;
    await_children(children);
    if (scope.log.backlog() == 0) break;
    offer(children);
  }
  children.joined_until = scope.log.written();
}

void CpuWorker::join(Children& children, bool waits) noexcept {
  const Pause pause(*this, children, waits);
  finish_children(children, [&]() __attribute__((always_inline)) {
    run_children(children, [](const Record&) { return true; }, [] {});
  });
}

void CpuWorker::join_replay(Children& children) noexcept {
  const Pause pause(*this, children, true);
  Grain& grain = *children.scope.replay->grain;
  finish_children(children, [&] {
    Pace pace(alone_ ? nullptr : &grain);
    const auto wanted = [&](const Record& task) {
      // A large recording is in no cache.
      prefetch_to_read(reinterpret_cast<const std::byte*>(&task) + 1024);
      return alone_ || grain.fine();
    };
    run_children(children, wanted, [&] { pace.count(); });
  });
}

void CpuWorker::await_children(Children& children) {
  Scope& scope = children.scope;
  const bool were_admitted = scope.log.backlog() == 0;
  admit_children(children);
  if (were_admitted && !alone_ && this_thread.frame->record.priority > 0)
    stay_while_children_end(scope);
  Suspension suspension(*this);
  scope.waiter = &suspension;
  if (scope.in_flight.fetch_add(Scope::awaited, std::memory_order_acq_rel) != 0) suspension.wait();
  scope.in_flight.store(0, std::memory_order_relaxed);
  engine_.take_ledger_back(scope);
}

}  // namespace tessera::detail
