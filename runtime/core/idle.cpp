#include "idle.hpp"

#include <algorithm>
#include <mutex>

namespace tessera::detail {
namespace {

// A wake-up costs the waker some microseconds, so it leaves the rest to those that it wakes.
constexpr int most_woken_at_once = 3;

bool in_bed(BedState state) { return state == BedState::drowsy || state == BedState::asleep; }

}  // namespace

bool Idle::rouse(int worker) {
  const BedState state = beds_[worker].state.load();
  if (!in_bed(state) && state != BedState::held) return false;
  if (state == BedState::held) {
    // A held place may be borrowed without the lock.
    if (!change(worker, state, BedState::drowsy)) return false;
    searching_.fetch_add(1);
  } else if (worker < cpus_) {
    searching_.fetch_add(1);
    sleeping_.fetch_sub(1);
    if (watcher_.load() == worker) watcher_.store(-1);
  }
  beds_[worker].state.store(BedState::awake);
  return true;
}

bool Idle::get_up(int worker) {
  const std::lock_guard lock(lock_);
  return rouse(worker) || beds_[worker].state.load() == BedState::awake;
}

void Idle::wake(int worker) {
  const BedState state = beds_[worker].state.load();
  if (state == BedState::awake || state == BedState::lent) return;
  std::unique_lock lock(lock_);
  if (!rouse(worker)) return;
  lock.unlock();
  futex_wake(beds_[worker].state);
}

int Idle::choose_sleeper() {
  // Low indices first, which keeps a few workers close together and their caches warm.
  int best = -1;
  int best_reluctance = 3;
  for (int worker = 0; worker < cpus_ && best_reluctance > 0; ++worker) {
    const int reluctance = worker == seat() ? 2 : static_cast<int>(worker == watcher_.load());
    if (in_bed(beds_[worker].state.load()) && reluctance < best_reluctance) {
      best = worker;
      best_reluctance = reluctance;
    }
  }
  return best;
}

void Idle::wake_some(int count) {
  for (; count > 0 && sleeping_.load() > 0; --count) {
    std::unique_lock lock(lock_);
    const int worker = choose_sleeper();
    if (worker < 0 || !rouse(worker)) return;
    lock.unlock();
    futex_wake(beds_[worker].state);
  }
}

void Idle::announce(int tasks) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (sleeping_.load() == 0) return;
  if (!more_work_.load()) more_work_.store(true);
  wake_some(std::min(tasks, most_woken_at_once) - searching_.load());
}

void Idle::stop() {
  stopping_.store(true);
  for (int worker = 0; worker < static_cast<int>(beds_.size()); ++worker) wake(worker);
}

bool Idle::become_watcher(int worker) {
  const std::lock_guard lock(lock_);
  if (watched() || !in_bed(beds_[worker].state.load())) return false;
  watcher_.store(worker);
  return true;
}

void Idle::lie_down(int worker) {
  {
    const std::lock_guard lock(lock_);
    beds_[worker].state.store(BedState::drowsy);
    if (worker < cpus_) {
      sleeping_.fetch_add(1);
      searching_.fetch_sub(1);
      more_work_.store(false);
    }
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool Idle::borrow(int worker) {
  if (borrow_held(worker)) {
    start_searching();
    return true;
  }
  if (beds_[worker].state.load() != BedState::asleep) return false;
  const std::lock_guard lock(lock_);
  if (!change(worker, BedState::asleep, BedState::lent)) return false;
  searching_.fetch_add(1);
  sleeping_.fetch_sub(1);
  if (watcher_.load(std::memory_order_relaxed) == worker) watcher_.store(-1);
  return true;
}

void Idle::hold_again(int worker) {
  Bed& bed = beds_[worker];
  bed.state.store(BedState::held);
  // Its thread has to start the timer by which it takes a held place back.
  if (!bed.timing.load()) futex_wake(bed.state);
}

void Idle::give_back(int worker, BedState state) {
  if (state == BedState::held) return hold_again(worker);
  const std::lock_guard lock(lock_);
  beds_[worker].state.store(state);
  sleeping_.fetch_add(1);
}

bool Idle::all_resting(int except) const {
  for (int worker = 0; worker < static_cast<int>(beds_.size()); ++worker) {
    if (worker != except && !in_bed(beds_[worker].state.load())) return false;
  }
  return true;
}

}  // namespace tessera::detail
