#include "dispatcher.hpp"

#include <algorithm>
#include <cmath>
#include <tessera/detail/policy_faults.hpp>
#include <tessera/driver.hpp>
#include <tessera/per_thread.hpp>

#include "engine.hpp"

namespace tessera::detail {

Dispatcher::Dispatcher(Engine& engine, std::function<void(std::exception_ptr)> report)
    : machine_(engine.machine()),
      idle_(engine.idle),
      report_(std::move(report)),
      tasks_(engine),
      setup_{.machine = machine_, .mapping = engine.options.mapping},
      mailboxes_(machine_.workers.size()),
      alarm_([this] { ask_everyone_again(); }) {
  const std::int64_t start = clock_now();
  setup_.now = [start] { return static_cast<double>(clock_now() - start) * 1e-9; };
  setup_.cancelled = [&engine] { return engine.cancelled.load(); };
  setup_.ask_again_at = [this, start](double time) {
    constexpr double latest = 1e9;  // Some thirty years.
    // Holding tasks back for ever is losing them.
    if (!(time < latest)) return;
    alarm_.set(start + 1 + std::llround(std::max(time, 0.0) * 1e9));
  };
  regimes_ = prepare(nullptr, engine.options.scheduler);
  make_current(regimes_.back());
  for (Mailbox& mailbox : mailboxes_) mailbox.regime = &regimes_.back();
}

// Changing the policy.

Dispatcher::Regimes Dispatcher::prepare(std::unique_ptr<Scheduler> policy,
                                        const std::string& name) {
  Regimes prepared;
  prepared.emplace_back(std::move(policy), name, Setup(setup_));
  return prepared;
}

void Dispatcher::make_current(Regime& regime) {
  name_.store(&*names_.insert(regime.name).first);
  run_at_once_.store(regime.run_at_once);
  regime_.store(&regime);
}

std::unique_ptr<Scheduler> Dispatcher::install(Regimes& prepared) {
  std::unique_ptr<Scheduler> old;
  {
    const std::lock_guard lock(lock_);
    collect_counters();
    old = std::move(current().exclusive);
    held_.store(0);
    regimes_.splice(regimes_.end(), prepared);
    make_current(regimes_.back());
    const auto in_use = [&](const Mailbox& mailbox) {
      return mailbox.regime.load(std::memory_order_acquire) == &regimes_.front();
    };
    while (regimes_.size() > 1 && std::ranges::none_of(mailboxes_, in_use))
      prepared.splice(prepared.end(), regimes_, regimes_.begin());
    // Whatever a worker was waiting for, the new policy's way of waking it has to work.
    for (Mailbox& mailbox : mailboxes_) mailbox.hungry.store(true);
  }
  if (run_at_once()) idle_.arm_bell();
  for (const Worker worker : machine_.workers) idle_.wake(worker.index());
  return old;
}

void Dispatcher::collect_counters() {
  const Regime& regime = current();
  if (regime.broken.load()) return;
  try {
    if (regime.concurrent) log.collect(*regime.concurrent);
    if (regime.exclusive) log.collect(*regime.exclusive);
  } catch (...) {
    fault(policy_fault::threw(regime.culprit(), "when it was asked for its counters"));
  }
}

void Dispatcher::close(std::optional<double> prediction_error) {
  alarm_.stop();
  collect_counters();
  log.close(prediction_error);
}

void Dispatcher::ask_everyone_again() {
  std::unique_lock lock(lock_);
  const bool concurrent = current().concurrent != nullptr;
  feed_hungry(lock, -1);
  if (!concurrent) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const Worker worker : machine_.workers) idle_.wake(worker.index());
}

bool Dispatcher::has_bided_since(std::int64_t time) {
  const std::lock_guard lock(lock_);
  return !current().broken.load() && alarm_.pending_since(time);
}

bool Dispatcher::was_asked_again_after(std::int64_t time) {
  const std::lock_guard lock(lock_);
  return current().deputy == nullptr && alarm_.rang_after(time);
}

void Dispatcher::rescue(NodeDirectory& directory) {
  // Another thread may have set the workers going since the caller looked. So the nodes are found
  // again under the lock, and left as they are: `take` lets only one worker have each.
  std::unique_lock lock(lock_);
  std::vector<Node*> lost = directory.find_ready();
  if (lost.empty()) return;
  std::ranges::sort(lost, {}, &Node::sequence);
  fault(policy_fault::lost(current().culprit(), lost.front()->record->name()));
  current().renew_stand_in();  // It may have some of them already.
  for (Node* node : lost) current().stand_in->push(tasks_.task_of(*node));
  held_.store(static_cast<int>(lost.size()));
  for (Mailbox& mailbox : mailboxes_) mailbox.hungry.store(true);
  feed_hungry(lock, -1);
}

// Pushing and popping.

void Dispatcher::announce(std::span<Node* const> tasks, std::span<const Window::NodeEdge> edges) {
  std::unique_lock lock(lock_);
  if (current().broken.load()) return;
  current().window->add(tasks, edges, added_);
  tell_of_added();
  feed_hungry(lock, -1);
}

void Dispatcher::push(NodeList tasks, int asker) {
  const Regime& regime = current();
  NodeList concurrent;
  NodeList exclusive;
  while (Node* node = tasks.pop())
    (regime.is_concurrent(*node) ? concurrent : exclusive).push(*node);
  if (!exclusive.empty()) push_exclusive(exclusive, asker);
  if (!concurrent.empty()) push_concurrent(concurrent);
}

void Dispatcher::push_concurrent(NodeList& tasks) {
  const Regime& regime = current();
  int for_any_cpu = 0;
  auto& together = per_thread<std::vector<Task>, struct Together>();
  together.clear();
  while (Node* node = tasks.pop()) {
    if (regime.greedy && (node->plain || node->record->any_cpu)) {
      together.push_back(tasks_.task_of(*node));
      ++for_any_cpu;
      continue;
    }
    // Once it is pushed, the task may run and be gone.
    std::uint32_t kinds = node->record->kinds;
    int only = node->record->worker;
    const Task task = tasks_.task_of(*node);
    NodeTasks::named_worker = -1;
    hand_over(*regime.concurrent, {&task, 1});
    if (regime.names_worker && only < 0) only = NodeTasks::named_worker;
    if (regime.greedy && only < 0 && (kinds & CpuBackend::kind.bit()) != 0) {
      ++for_any_cpu;
      kinds &= ~CpuBackend::kind.bit();
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const Worker worker : machine_.workers) {
      if (only >= 0 ? worker.index() == only : (kinds & worker.info().bits()) != 0)
        idle_.wake(worker.index());
    }
  }
  if (!together.empty()) hand_over(*regime.concurrent, together);
  if (for_any_cpu > 0) idle_.announce(for_any_cpu);
}

void Dispatcher::push_exclusive(NodeList& tasks, int asker) {
  std::unique_lock lock(lock_);
  held_.fetch_add(tasks.size());
  while (Node* node = tasks.pop()) hand_over_locked(*node);
  if (asker >= 0) mailboxes_[asker].hungry.store(true, std::memory_order_relaxed);
  feed_hungry(lock, asker);
}

bool Dispatcher::feed(int worker) {
  Mailbox& mailbox = mailboxes_[worker];
  if (!mailbox.hungry.load() || mailbox.task.load(std::memory_order_relaxed) != nullptr)
    return false;
  Node* node = ask(current().locked(), worker, false);
  if (node == nullptr) return false;
  held_.store(held_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
  mailbox.hungry.store(false, std::memory_order_relaxed);
  mailbox.task.store(node, std::memory_order_release);
  return true;
}

void Dispatcher::feed_hungry(std::unique_lock<SpinLock>& lock, int asker) {
  auto& fed = per_thread<std::vector<int>, struct Fed>();
  fed.clear();
  if (asker >= 0 && held_.load(std::memory_order_relaxed) > 0) feed(asker);
  // A pop that succeeds may change the answer for a worker that was asked before it.
  for (bool again = true; again;) {
    again = false;
    for (int worker = 0; worker < static_cast<int>(mailboxes_.size()); ++worker) {
      if (held_.load(std::memory_order_relaxed) > 0 && feed(worker)) {
        fed.push_back(worker);
        again = true;
      }
    }
  }
  lock.unlock();
  if (!fed.empty()) std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const int worker : fed) idle_.wake(worker);
}

void Dispatcher::go_hungry(int worker) {
  // A pusher counts its tasks and then looks for the hungry; this is the other half of that.
  mailboxes_[worker].hungry.store(true);
  if (held_.load() == 0) return;
  std::unique_lock lock(lock_);
  feed_hungry(lock, worker);
}

Node* Dispatcher::pop(int worker) {
  Mailbox& mailbox = mailboxes_[worker];
  const auto open_mailbox = [&]() -> Node* {
    Node* node = mailbox.task.load(std::memory_order_acquire);
    if (node != nullptr) mailbox.task.store(nullptr, std::memory_order_relaxed);
    return node;
  };
  const Regime& regime = current();
  if (mailbox.regime.load(std::memory_order_relaxed) != &regime) [[unlikely]]
    mailbox.regime.store(&regime, std::memory_order_release);
  const bool exclusive = regime.has_exclusive();
  if (exclusive) {
    if (Node* node = open_mailbox()) return node;
    if (!mailbox.hungry.load(std::memory_order_relaxed) && held_.load() > 0) go_hungry(worker);
    if (Node* node = open_mailbox()) return node;
  }
  if (regime.concurrent != nullptr && !regime.broken.load(std::memory_order_relaxed)) {
    if (Node* node = ask(*regime.concurrent, worker, true)) return node;
  }
  if (!exclusive) return nullptr;
  if (!mailbox.hungry.load(std::memory_order_relaxed)) go_hungry(worker);
  return open_mailbox();
}

}  // namespace tessera::detail
