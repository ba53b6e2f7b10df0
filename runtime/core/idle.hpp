// Who sleeps, who is woken, and whose place the program's thread may borrow.
//
// A CPU worker is busy, *searching* (spinning for work) or asleep. The hazard is work that appears
// between a worker's last look and its sleep. Every step named here is sequentially consistent, so
// of two threads that each publish and then look, at least one sees the other.
//   S1. A worker says that it is drowsy, then looks for work once more, and only then sleeps.
//   S2. Whoever queues work for one worker then wakes that worker if it is drowsy or asleep.
//   S3. Whoever queues work for any worker sets `more_work`, and wakes sleepers if too few search.
//       The last searcher to find work wakes others if `more_work` is set. Only S1 clears it.
//   S4. Submitting costs no fence, so the last searcher to leave arms the *bell*, passes through
//       the submitters' lock, and looks at the log. A submitter that finds it armed wakes a worker.
//   S5. While tasks lie behind a worker that runs in order, one sleeper is the *watcher*: it sleeps
//       with a time-out, so that it can overtake a long task.
// tests/model/sleep.pml checks these rules over every interleaving.
#pragma once

#include <atomic>
#include <cstdint>
#include <tessera/spin_lock.hpp>
#include <vector>

#include "futex.hpp"

namespace tessera::detail {

enum class BedState : std::uint32_t {
  awake,
  drowsy,  ///< It may be woken, but its place cannot be borrowed.
  asleep,
  lent,  ///< A thread of the program works in its place.
  held,  ///< That thread is submitting on the worker's core, and will soon borrow the place again.
};

class Idle {
 public:
  /// CPU workers come first, and start as searchers. Devices never count as searchers or sleepers.
  Idle(int workers, int cpus) : beds_(workers), cpus_(cpus), searching_(cpus) {}

  // Waking. Any thread.

  /// S2.
  void wake(int worker);
  /// Wakes up to `count` CPU workers, as searchers.
  void wake_some(int count);
  /// S3.
  void announce(int tasks);
  /// Wakes every worker, for good.
  void stop();
  [[nodiscard]] bool stopping() const { return stopping_.load(std::memory_order_relaxed); }

  [[nodiscard]] bool bell_armed() const { return bell_.load(); }
  void arm_bell() { bell_.store(true); }
  void ring_bell() {
    if (bell_.exchange(false)) wake_some(1);
  }

  /// The worker whose core the program's thread is on, or -1. It is woken last.
  void set_seat(int worker) {
    if (seat_.load(std::memory_order_relaxed) != worker)
      seat_.store(worker, std::memory_order_relaxed);
  }
  [[nodiscard]] int seat() const { return seat_.load(std::memory_order_relaxed); }

  // A worker about itself.

  void start_searching() { searching_.fetch_add(1); }
  void stop_searching() { searching_.fetch_sub(1); }
  [[nodiscard]] int searchers() const { return searching_.load(std::memory_order_relaxed); }
  /// Some sleep, and nobody searches.
  [[nodiscard]] bool unattended() const { return searching_.load() == 0 && sleeping_.load() > 0; }
  [[nodiscard]] bool more_work() const { return more_work_.load(); }
  void expect_more_work() { more_work_.store(true); }
  [[nodiscard]] bool watched() const { return watcher_.load() >= 0; }
  /// S5. Returns false if another worker watches already.
  bool become_watcher(int worker);

  /// S1. A CPU worker was a searcher.
  void lie_down(int worker);
  /// Returns once the worker is awake again, and a searcher. `keep_holding` is asked now and then
  /// while its place is held. Returns whether it was the time-out that woke it.
  template <class KeepHolding>
  bool sleep(int worker, bool lendable, Timeout timeout, KeepHolding keep_holding);
  /// Undoes `lie_down`. Returns false if the place has been lent meanwhile.
  bool get_up(int worker);
  /// A busy worker leaves its place to the thread that wants it, and then calls `sleep`.
  void vacate(int worker) { beds_[worker].state.store(BedState::held); }

  // The program's thread.

  /// Takes the place of a worker that is asleep or held, as a searcher.
  bool borrow(int worker);
  /// Takes a held place without becoming a searcher, and leaves it held again.
  bool borrow_held(int worker) { return change(worker, BedState::held, BedState::lent); }
  void hold_again(int worker);
  [[nodiscard]] bool is_held(int worker) const {
    return beds_[worker].state.load() == BedState::held;
  }
  /// The borrower no longer searches. `state` is `asleep` or `held`.
  void give_back(int worker, BedState state);

  /// Whether no worker but `except` is doing anything.
  [[nodiscard]] bool all_resting(int except) const;

 private:
  struct alignas(64) Bed {
    std::atomic<BedState> state{BedState::awake};
    std::atomic<bool> timing{false};  ///< Its thread sleeps with a time-out.
  };

  bool change(int worker, BedState from, BedState to) {
    return beds_[worker].state.compare_exchange_strong(from, to);
  }
  /// Needs `lock_`. Makes a worker that is in bed awake, and says whether it was.
  bool rouse(int worker);
  int choose_sleeper();

  std::vector<Bed> beds_;
  int cpus_;
  std::atomic<bool> stopping_{false};
  std::atomic<int> seat_{-1};
  alignas(64) std::atomic<bool> bell_{false};
  alignas(64) std::atomic<int> searching_;
  alignas(64) std::atomic<int> sleeping_{0};
  std::atomic<bool> more_work_{false};
  std::atomic<int> watcher_{-1};
  SpinLock lock_;  // Guards changes to the beds, together with the counts that go with them.
};

template <class KeepHolding>
bool Idle::sleep(int worker, bool lendable, Timeout timeout, KeepHolding keep_holding) {
  // Long enough to cost little, short enough that a core is not missed for long.
  constexpr std::chrono::milliseconds holding_time{1};
  std::atomic<BedState>& bed = beds_[worker].state;
  BedState drowsy = BedState::drowsy;
  if (lendable) bed.compare_exchange_strong(drowsy, BedState::asleep);
  bool was_held = false;
  for (BedState state = bed.load(); state != BedState::awake; state = bed.load()) {
    // A place that goes to and fro between held and lent keeps its timer, and needs no wake-ups.
    const bool holding =
        state == BedState::held || (state == BedState::lent && was_held && keep_holding());
    was_held = holding;
    if (state == BedState::lent) timeout.reset();
    beds_[worker].timing.store(holding);
    futex_wait(bed, state, holding ? holding_time : timeout);
    if (bed.load() != state || state == BedState::lent) continue;
    if (state == BedState::held ? !keep_holding() : timeout.has_value()) {
      if (get_up(worker)) return state != BedState::held;
    }
  }
  return false;
}

}  // namespace tessera::detail
