#include "dispatcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <tessera/driver.hpp>
#include <tessera/per_thread.hpp>

#include "policy_start.hpp"
#include "registry.hpp"

namespace tessera::detail {
namespace {

/// Finishes the program's tasks, so that a policy's fault is an error and not a hang.
class StandIn final : public Scheduler {
 public:
  void push(Task task) override { ready_.push_back(task); }

  std::optional<Task> pop(Worker worker) override {
    const auto found =
        std::ranges::find_if(ready_, [&](Task task) { return worker.can_run(task); });
    if (found == ready_.end()) return std::nullopt;
    const Task task = *found;
    ready_.erase(found);
    return task;
  }

 private:
  std::deque<Task> ready_;
};

}  // namespace

Dispatcher::Dispatcher(const std::string& name, const Machine& machine, const Mapping& mapping,
                       Idle& idle, std::function<void(std::exception_ptr)> report)
    : machine_(machine),
      idle_(idle),
      report_(std::move(report)),
      name_(name),
      stand_in_(std::make_unique<StandIn>()),
      mailboxes_(machine.workers.size()) {
  const Setup setup{machine, {}, mapping, [start = clock_now()] {
                      return static_cast<double>(clock_now() - start) * 1e-9;
                    }};
  std::unique_ptr<Scheduler> policy = start_policy(name, setup);
  device_traits_ = policy->traits();
  if (!device_traits_.concurrent) {
    exclusive_ = std::move(policy);
  } else {
    concurrent_ = std::move(policy);
    greedy_ = device_traits_.greedy;
    run_at_once_ = device_traits_.run_at_once && machine.count(cpu) > 0;
    split_ = !device_traits_.device_policy.empty() && machine.memories.size() > 1;
    if (split_) {
      exclusive_ = start_policy(device_traits_.device_policy, setup);
      device_traits_ = exclusive_->traits();
    }
  }
  labels_ = !run_at_once_ || !is_bundled(name);
  exclusive_active_ = exclusive_ != nullptr;
}

Scheduler& Dispatcher::exclusive() const { return broken_.load() ? *stand_in_ : *exclusive_; }

bool Dispatcher::is_concurrent(const Node& node) const {
  return concurrent_ != nullptr && !broken_.load(std::memory_order_relaxed) &&
         (node.plain || !split_ || node.record->kinds == CpuBackend::kind.bit());
}

// Calls to a policy, with their checks.

void Dispatcher::count_priority(const Node& node, int change) {
  if (node.plain || node.record->priority == 0) return;
  (node.record->priority > 0 ? urgent_ : patient_).fetch_add(change, std::memory_order_relaxed);
}

void Dispatcher::mark_ready(Node& node) {
  count_priority(node, 1);
  if (labels_)
    node.label[node.record->name().copy(node.label.data(), node.label.size() - 1)] = '\0';
  node.state.store(NodeState::ready, std::memory_order_release);
}

void Dispatcher::hand_over(Scheduler& policy, std::span<const Task> tasks) {
  for (const Task task : tasks) mark_ready(NodeTasks::node_of(task.id()));
  try {
    tasks.size() == 1 ? policy.push(tasks.front()) : policy.push_all(tasks);
  } catch (...) {
    fault_by_exception(fmt::format("when it was given task '{}'{}",
                                   NodeTasks::node_of(tasks.front().id()).label.data(),
                                   tasks.size() > 1 ? " and others" : ""));
  }
}

void Dispatcher::hand_over(Scheduler& policy, Node& node) {
  const Task task = tasks_.task_of(node);
  hand_over(policy, {&task, 1});
}

Node* Dispatcher::ask(Scheduler& policy, int index) {
  const Worker worker = machine_.workers[index];
  std::optional<Task> task;
  try {
    task = policy.pop(worker);
  } catch (...) {
    fault_by_exception(fmt::format("when {} asked it for a task", worker.name()));
  }
  if (!task) return nullptr;

  Node& node = NodeTasks::node_of(task->id());
  NodeState expected = NodeState::ready;
  if (!node.state.compare_exchange_strong(expected, NodeState::running,
                                          std::memory_order_acquire)) {
    fault(
        fmt::format("returned task '{}' twice. Take a task out of the policy's queues "
                    "when pop returns it",
                    node.label.data()));
    return nullptr;
  }
  if (node.plain ? worker.kind() != cpu : !worker.can_run(*task)) {
    fault(fmt::format("gave task '{}' to {}, which cannot run it. Ask worker.can_run(task)",
                      task->name(), worker.name()));
    node.state.store(NodeState::ready, std::memory_order_release);
    return nullptr;
  }
  count_priority(node, -1);
  return &node;
}

void Dispatcher::tell_done(Node& node, int worker) {
  if (is_concurrent(node) || broken_.load()) return;
  std::unique_lock lock(lock_);
  try {
    exclusive_->done(tasks_.task_of(node), machine_.workers[worker]);
  } catch (...) {
    fault_by_exception(fmt::format("when task '{}' was done", node.record->name()));
  }
  feed_hungry(lock, -1);
}

void Dispatcher::fault(const std::string& what) {
  // What the policy still holds is found by `rescue` when the workers run dry.
  exclusive_active_.store(true);
  if (broken_.exchange(true)) return;
  report_(std::make_exception_ptr(SchedulerError(fmt::format("scheduler '{}' {}", name_, what))));
}

void Dispatcher::fault_by_exception(const std::string& when) {
  try {
    throw;
  } catch (const std::exception& error) {
    fault(fmt::format("threw {}: {}", when, error.what()));
  } catch (...) {
    fault(fmt::format("threw {}", when));
  }
}

void Dispatcher::rescue(const std::vector<Node*>& lost) {
  const Node& first = **std::ranges::min_element(lost, {}, &Node::sequence);
  fault(
      fmt::format("lost task '{}': it is ready and every worker is idle, but pop gives "
                  "it to none. Every task that is pushed has to be popped",
                  first.record->name()));
  urgent_.store(0, std::memory_order_relaxed);
  patient_.store(0, std::memory_order_relaxed);
  NodeList tasks;
  for (Node* node : lost) tasks.push(*node);
  for (Mailbox& mailbox : mailboxes_) mailbox.hungry.store(true);
  push_exclusive(tasks, -1);
}

// Pushing and popping.

void Dispatcher::push(NodeList tasks, int asker) {
  NodeList concurrent;
  NodeList exclusive;
  while (Node* node = tasks.pop()) (is_concurrent(*node) ? concurrent : exclusive).push(*node);
  if (!exclusive.empty()) push_exclusive(exclusive, asker);
  if (!concurrent.empty()) push_concurrent(concurrent);
}

void Dispatcher::push_concurrent(NodeList& tasks) {
  int for_any_cpu = 0;
  auto& together = per_thread<std::vector<Task>, struct Together>();
  together.clear();
  while (Node* node = tasks.pop()) {
    if (greedy_ && (node->plain || node->record->any_cpu)) {
      together.push_back(tasks_.task_of(*node));
      ++for_any_cpu;
      continue;
    }
    // Once it is pushed, the task may run and be gone.
    std::uint32_t kinds = node->record->kinds;
    const int only = node->record->worker;
    hand_over(*concurrent_, *node);
    if (greedy_ && only < 0 && (kinds & CpuBackend::kind.bit()) != 0) {
      ++for_any_cpu;
      kinds &= ~CpuBackend::kind.bit();
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const Worker worker : machine_.workers) {
      if (only >= 0 ? worker.index() == only : (kinds & worker.kind().bit()) != 0)
        idle_.wake(worker.index());
    }
  }
  if (!together.empty()) hand_over(*concurrent_, together);
  if (for_any_cpu > 0) idle_.announce(for_any_cpu);
}

void Dispatcher::push_exclusive(NodeList& tasks, int asker) {
  std::unique_lock lock(lock_);
  held_.fetch_add(tasks.size());
  while (Node* node = tasks.pop()) hand_over(exclusive(), *node);
  if (asker >= 0) mailboxes_[asker].hungry.store(true, std::memory_order_relaxed);
  feed_hungry(lock, asker);
}

bool Dispatcher::feed(int worker) {
  Mailbox& mailbox = mailboxes_[worker];
  if (!mailbox.hungry.load() || mailbox.task.load(std::memory_order_relaxed) != nullptr)
    return false;
  Node* node = ask(exclusive(), worker);
  if (node == nullptr) return false;
  held_.store(held_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
  mailbox.hungry.store(false, std::memory_order_relaxed);
  mailbox.task.store(node, std::memory_order_release);
  return true;
}

void Dispatcher::feed_hungry(std::unique_lock<SpinLock>& lock, int asker) {
  auto& fed = per_thread<std::vector<int>, struct Fed>();
  fed.clear();
  if (asker >= 0) feed(asker);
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
  const bool exclusive = exclusive_active_.load(std::memory_order_relaxed);
  if (exclusive) {
    if (Node* node = open_mailbox()) return node;
    if (!mailbox.hungry.load(std::memory_order_relaxed) && held_.load() > 0) go_hungry(worker);
    if (Node* node = open_mailbox()) return node;
  }
  if (concurrent_ != nullptr && !broken_.load(std::memory_order_relaxed)) {
    if (Node* node = ask(*concurrent_, worker)) return node;
  }
  if (!exclusive) return nullptr;
  if (!mailbox.hungry.load(std::memory_order_relaxed)) go_hungry(worker);
  return open_mailbox();
}

}  // namespace tessera::detail
