#include "cpu_worker.hpp"

#include <pthread.h>

#include <algorithm>

#include "execution.hpp"
#include "foresight.hpp"
#include "ranks/ranks.hpp"

namespace tessera::detail {
namespace {

using std::chrono::microseconds;

// Times are in nanoseconds.

// Longer searches pick up the next task sooner but keep an idle core busy. A wake-up costs
// about 50 µs.
constexpr std::int64_t search_time = 100'000;
// One worker looks for longer while another rank owes this one a transfer.
constexpr std::int64_t message_search_time = 2'000'000;
// After a shorter task, a look for packets would cost more than their delay does.
constexpr std::int64_t least_time_between_polls = 20'000;
// A watcher only needs two looks at a running task.
constexpr std::int64_t watch_time = 14'000;
constexpr std::int64_t spin_before_yielding = 8'000;
// A long task behind short ones is overtaken after a nap at most. Each nap costs some 30 µs.
constexpr microseconds first_nap{100};
constexpr microseconds longest_nap{1'000};
constexpr microseconds longest_idle_nap{8'000};
// How long a worker that has caught up with the submitter waits for more, and how often it looks.
constexpr std::int64_t linger_time = 6'000;
constexpr std::int64_t look_interval = 2'000;
// Following the submitter more closely than so many tasks would slow both.
constexpr int least_lead = 128;

// Following one chain keeps its data in cache, but starves the tasks that were ready before it.
constexpr int longest_chain = 32;
// The program's count of unfinished tasks is shared by all workers, so each updates it seldom.
constexpr std::int64_t most_uncounted = 32;
constexpr std::size_t most_spare_fibers = 4;
// A worker is crowded with this many times the stacks from which it is short of them.
constexpr int crowding = 4;

/// Under a limit on address space, the workers' stacks are to take half of it at most.
int stacks_before_short(int cpus) {
  constexpr std::size_t usual = 64;
  const std::size_t share = Fiber::most_stacks() / 2 / static_cast<std::size_t>(cpus);
  return static_cast<int>(std::clamp<std::size_t>(share / crowding, 1, usual));
}

void relax_for(int times) {
  for (int i = 0; i < times; ++i) relax();
}

}  // namespace

CpuWorker::CpuWorker(Engine& engine, int index)
    : engine_(engine),
      index_(index),
      observed_(engine.trace != nullptr || engine.options.check_access),
      alone_(engine.cpus() == 1),
      stacks_before_short_(stacks_before_short(engine.cpus())),
      last_serial_(index + 1),
      serial_step_(engine.cpus() + 1) {
  set_run_at_once(engine.dispatcher.run_at_once());
  if (engine.trace) tracer_.emplace(engine.trace->lane(index), index);
  // One for its own thread and one for a borrower, while a failure can still be thrown.
  for (int i = 0; i < 2; ++i) spare_fibers_.push_back(Fiber::with_stack());
}

void CpuWorker::run_thread() {
  const WorkerInfo& info = engine_.machine().workers[index_].info();
  pthread_setname_np(pthread_self(), ("tessera " + info.name).c_str());
  engine_.hardware.processors->bind(info);
  run_on_fibers();
}

void CpuWorker::run_borrowed(const std::function<bool()>& leave, bool hold) {
  borrower_leaves_ = &leave;
  borrower_done_ = false;
  searching_ = true;
  nap_ = {};
  end_solo();
  run_on_fibers();
  give_back(hold && borrower_done_);
}

void CpuWorker::give_back(bool held) {
  count_finished();
  if (searching_) engine_.idle.stop_searching();
  if (!held) engine_.dispatcher.leave_hungry(index_);
  // From here on the place is not this thread's.
  engine_.idle.give_back(index_, held ? BedState::held : BedState::asleep);
  // Nobody wakes a place that is lent, so there may be work that only it can do.
  if (!held && engine_.unfinished() > 0) engine_.idle.wake(index_);
  engine_.keep_watch();
}

void CpuWorker::run_on_fibers() {
  Fiber home;
  home_ = &home;
  home.switch_to(fresh_fiber());
}

Fiber& CpuWorker::fresh_fiber() noexcept {
  if (spare_fibers_.empty()) spare_fibers_.push_back(Fiber::with_stack());
  current_ = spare_fibers_.back().release();
  spare_fibers_.pop_back();
  current_->start([](void* self) -> Fiber& { return static_cast<CpuWorker*>(self)->loop(); }, this);
  return *current_;
}

Fiber& CpuWorker::loop() {
  const auto leave_for = [&](Fiber& next) -> Fiber& {
    spare_fibers_.emplace_back(std::exchange(current_, &next));
    return next;
  };
  std::chrono::nanoseconds stranded{};
  StallWatch stall;
  for (;;) {
    // Only this thread pops, so the top cannot be popped and pushed again behind its back.
    for (Fiber* fiber = resumable_.load(); fiber != nullptr;) {
      if (!resumable_.compare_exchange_weak(fiber, fiber->next)) continue;
      engage();
      --suspended_;
      crowded_scope_ = nullptr;
      return leave_for(*fiber);
    }
    if (must_leave()) {
      if (borrower_leaves_ != nullptr || engine_.idle.stopping()) return leave_for(*home_);
      ask_to_vacate(false);
      count_finished();
      engage();
      engine_.keep_watch();
      engine_.dispatcher.not_hungry(index_);
      go_to_bed(std::nullopt, true);
      continue;
    }
    // A task of the default priority that is still in the log comes before one that can wait.
    if (engine_.dispatcher.patient_waiting()) engine_.admit_program();
    if (Node* node = pop()) {
      run_chain(node);
      stranded = {};
      continue;
    }
    count_finished();
    if (work_on_program() || search()) continue;

    if (borrower_leaves_ == nullptr) {
      sleep();
    } else if (suspended_ == 0) {
      return leave_for(*home_);
    } else {
      // A suspended task resumes on its own thread, so the borrower cannot leave yet.
      engage();
      stranded =
          std::min<std::chrono::nanoseconds>(stranded + stranded / 8 + first_nap / 4, longest_nap);
      std::this_thread::sleep_for(stranded);
      stall.blocked(engine_, index_);
      nap_ = first_nap;
    }
  }
}

bool CpuWorker::must_leave() {
  if (suspended_ > 0) return false;
  if (borrower_leaves_ == nullptr)
    return wanted_.load(std::memory_order_relaxed) || engine_.idle.stopping();
  return borrower_done_ || (borrower_done_ = (*borrower_leaves_)());
}

// Running.

Node* CpuWorker::pop() {
  Node* node = crowded_scope_ == nullptr ? engine_.put_off.pop(index_) : nullptr;
  return node != nullptr ? node : engine_.dispatcher.pop(index_);
}

void CpuWorker::put_off(Node& node) {
  engine_.put_off.push(node, index_);
  engine_.idle.announce(1);
}

void CpuWorker::run_chain(Node* node) {
  engage();
  for (int length = 1; node != nullptr; ++length) {
    if (node->scope == crowded_scope_) [[unlikely]]
      return put_off(*node);
    current_->scope = node->scope;
    if (!node->plain) note_start(*node, 0);
    const std::int64_t time = run_node(*node);
    engine_.dispatcher.done(*node, index_, time);
    NodeList ready;
    if (time > least_time_between_polls && engine_.ranks) engine_.ranks->exchange.poll(ready);
    engine_.finish(*node, ready, &uncounted_);
    if (uncounted_ >= most_uncounted) count_finished();
    if (ready.empty()) return;
    node = engine_.route(ready, index_, length < longest_chain && !interrupted());
  }
}

bool CpuWorker::run_ready(NodeList& ready) {
  if (ready.empty()) return false;
  engage();
  if (Node* node = engine_.route(ready, index_, true)) run_chain(node);
  return true;
}

void CpuWorker::count_finished() {
  if (uncounted_ > 0) engine_.count_finished(std::exchange(uncounted_, 0));
}

bool CpuWorker::work_on_program() {
  return engine_.grain.fine() && engine_.runner.load(std::memory_order_relaxed) < 0 &&
         engine_.program.log.backlog() > 0 && run_program_in_order();
}

bool CpuWorker::run_program_in_order() {
  Scope& program = engine_.program;
  std::unique_lock lock(engine_.program_lock, std::try_to_lock);
  if (!lock || engine_.runner.load() >= 0 || program.in_flight.load() != 0) return false;
  program.ledger->sweep(program.log, 0);
  const auto plain = [](const Record& record) { return record.plain; };
  // The runner counts as an unfinished task, so it is set before the log counts one less.
  Record* record = program.claim([&](const Record& first) {
    // The policy may have changed since this worker looked at the grain.
    if (!first.plain || !run_at_once()) return false;
    engine_.runner.store(index_);
    return true;
  });
  lock.unlock();
  if (record == nullptr) return false;
  if (searching_) {
    engage();
  } else {
    engine_.keep_watch();
  }

  current_->scope = &program;
  Pace pace(alone_ ? nullptr : &engine_.grain);
  int since_look = 0;
  for (bool go_on = true, follows = false; record != nullptr;) {
    const bool is_task = record->role == Role::task;
    if (!is_task) pace.report();
    execute(*record, program, program.claimed_sequence, follows);
    follows = is_task;
    if (!is_task) pace.restart();
    if (pace.count()) {
      engine_.report_progress();
      go_on = engine_.grain.fine() && !interrupted();
    }

    lock.lock();
    if (Node* node = program.end_claim()) {
      lock.unlock();
      pace.restart();
      NodeList ready;
      engine_.finish(*node, ready, &uncounted_);
      run_ready(ready);
      return true;
    }
    ++since_look;
    const bool too_close = program.log.caught_up() && std::exchange(since_look, 0) < least_lead;
    record = go_on && !too_close ? program.claim(plain) : nullptr;
    if (record == nullptr && go_on) {
      lock.unlock();
      pace.report();
      follows = false;
      const bool more = await_submitter();
      pace.restart();
      lock.lock();
      if (engine_.runner.load() != index_) return true;
      if (more && engine_.grain.fine()) record = program.claim(plain);
    }
    if (record == nullptr) engine_.runner.store(-1);
    lock.unlock();
  }
  engine_.report_progress();
  // A borrower that is about to leave does this when it gives the place back.
  if (!must_leave()) engine_.keep_watch();
  return true;
}

bool CpuWorker::await_submitter() const {
  // Each look takes the log's lines from the submitter, and stalls it.
  const std::int64_t start = clock_now();
  for (std::int64_t next_look = start + look_interval; !engine_.progress.wanted(); relax_for(2)) {
    if (clock_now() < next_look) continue;
    next_look += look_interval;
    if (engine_.program.log.backlog() > 0 || next_look > start + linger_time) break;
  }
  return engine_.program.log.backlog() > 0;
}

// Searching and sleeping. The rules are in idle.hpp.

bool CpuWorker::search() {
  if (interrupted()) return true;
  if (!searching_) engine_.idle.start_searching();
  searching_ = true;
  const std::int64_t start = clock_now();
  const std::int64_t patience = nap_.count() > 0 ? watch_time : search_time;
  for (int round = 1;; ++round) {
    if (interrupted()) return true;
    if (Node* node = pop()) {
      run_chain(node);
      return true;
    }
    NodeList ready;
    Exchange* exchange = engine_.ranks ? &engine_.ranks->exchange : nullptr;
    if (exchange != nullptr && exchange->poll(ready) && run_ready(ready)) return true;
    const std::int64_t now = clock_now();
    const Scout::Finding finding =
        run_at_once() ? engine_.scout.look(now, ready) : Scout::Finding::nothing;
    if (run_ready(ready) || (finding == Scout::Finding::run_in_order && run_program_in_order()))
      return true;
    // Another worker has the work in hand. A borrower stays, since it is about to be needed.
    const bool needless = finding == Scout::Finding::in_hand && borrower_leaves_ == nullptr;
    const bool expecting =
        exchange != nullptr && exchange->expecting() && engine_.idle.searchers() == 1;
    if (now - start >
        (expecting ? message_search_time : (needless ? spin_before_yielding / 2 : patience)))
      return false;

    if (now - start > spin_before_yielding && round % 8 == 0) std::this_thread::yield();
    // Every look takes lines from those that push, so the more that search, the less often each
    // does.
    relax_for(4 * std::min(round, engine_.idle.searchers()));
  }
}

void CpuWorker::engage() {
  engine_.dispatcher.not_hungry(index_);
  if (!searching_) return;
  searching_ = false;
  nap_ = {};
  engine_.idle.stop_searching();
  engine_.keep_watch();
}

void CpuWorker::sleep() {
  Idle& idle = engine_.idle;
  if (spare_fibers_.size() > most_spare_fibers) spare_fibers_.resize(most_spare_fibers);
  idle.lie_down(index_);
  Node* node = pop();
  if (node != nullptr || (idle.unattended() && engine_.arm_bell()) ||
      resumable_.load() != nullptr || idle.stopping()) {
    idle.get_up(index_);
    if (node == nullptr) return;
    idle.expect_more_work();
    return run_chain(node);
  }

  Timeout timeout;
  if (engine_.needs_watcher() && idle.become_watcher(index_)) {
    const bool tasks_wait = engine_.runner.load() >= 0 || engine_.scout.saw_backlog();
    timeout = std::clamp<std::chrono::nanoseconds>(2 * nap_, first_nap,
                                                   tasks_wait ? longest_nap : longest_idle_nap);
  }
  go_to_bed(timeout, false);
}

void CpuWorker::go_to_bed(Timeout timeout, bool vacate) {
  // A borrower may change any member meanwhile.
  Fiber* const current = current_;
  Fiber* const home = home_;
  const int suspended = suspended_;
  Engine& engine = engine_;
  std::uint64_t written = engine.program.log.written();
  const auto submitter_is_busy = [&] {
    constexpr std::uint64_t busy_submitter = 256;
    const std::uint64_t before = std::exchange(written, engine.program.log.written());
    return written - before >= busy_submitter;
  };
  if (vacate) engine.idle.vacate(index_);
  const bool timed_out = engine.idle.sleep(index_, suspended == 0, timeout, submitter_is_busy);

  current_ = current;
  home_ = home;
  borrower_leaves_ = nullptr;
  searching_ = true;
  nap_ = timed_out ? *timeout : std::chrono::nanoseconds{};
  end_solo();
}

void CpuWorker::Suspension::wait() noexcept {
  if (++worker_.suspended_ >= crowding * worker_.stacks_before_short_)
    worker_.crowded_scope_ = fiber_.scope;
  fiber_.switch_to(worker_.fresh_fiber());
}

void CpuWorker::Suspension::notify(NodeList& /*ready*/) {
  // The task may resume, and this object be gone, as soon as its fiber is on the stack.
  CpuWorker& worker = worker_;
  Fiber& fiber = fiber_;
  fiber.next = worker.resumable_.load();
  while (!worker.resumable_.compare_exchange_weak(fiber.next, &fiber)) {
  }
  worker.engine_.idle.wake(worker.index_);
}

}  // namespace tessera::detail
