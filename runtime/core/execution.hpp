// What a CPU worker does for every task, inline in the loops that submit and run them.
#pragma once

#include "cpu_worker.hpp"
#include "engine.hpp"

namespace tessera::detail {

inline void CpuWorker::offer(Children& children) {
  if (!offers_.load(std::memory_order_relaxed) || short_of_stacks()) return;
  if (!children.offered) {
    // Only this thread changes the list, so adding at its end needs no lock.
    Scope& scope = children.scope;
    children.offered = true;
    scope.outer = innermost_;
    scope.inner.store(nullptr, std::memory_order_relaxed);
    if (innermost_ != nullptr) {
      innermost_->inner.store(&scope, std::memory_order_release);
    } else {
      outermost_.store(&scope);  // Rule S5 of idle.hpp: this before the look at the bell.
    }
    innermost_ = &scope;
  }
  if (engine_.idle.bell_armed() && !(children.scope.replay != nullptr && engine_.idle.watched())) {
    engine_.idle.ring_bell();
  }
}

[[gnu::always_inline]] inline void CpuWorker::attempt(Frame& frame, const auto& work) noexcept {
  try {
    work();
  } catch (...) {
    frame.extras().failure = failure_from(std::current_exception());
  }
}

inline void CpuWorker::retire(Frame& frame, Record& record) noexcept {
  if (record.type->destroy == nullptr && !record.counted) return;
  record.dispose();
  // A destructor is the user's code too, and may have submitted.
  if (frame.has_unfinished_business()) [[unlikely]]
    conclude(frame);
}

inline bool CpuWorker::is_in_place(const Record& record) const {
  return record.region_count == 0 &&
         (!engine_.coherence || Coherence::claim_if_on_host_alone(record.uses()));
}

[[gnu::always_inline]] inline void CpuWorker::execute(Record& record, Scope& scope,
                                                      std::uint64_t sequence,
                                                      bool follows) noexcept {
  if (observed_ || record.role != Role::task || engine_.troubled.load(std::memory_order_relaxed) ||
      !is_in_place(record)) {
    return execute_with_care(record, scope, sequence, follows);
  }
  Frame frame(engine_, this, index_, record);
  attempt(frame, [&] {
    record.type->run(record.closure(), {record.uses().data(), nullptr, nullptr, 0,
                                        scope.iteration(record, sequence)});
  });
  if (frame.has_unfinished_business()) [[unlikely]] {
    if (const FailurePtr failure = conclude(frame)) engine_.fail(record, scope, sequence, failure);
  }
  tasks_run_.store(tasks_run() + 1, std::memory_order_relaxed);
  retire(frame, record);
}

}  // namespace tessera::detail
