// The dispatcher's calls to a policy, each with its checks.
#include <fmt/core.h>

#include <tessera/detail/policy_faults.hpp>

#include "dispatcher.hpp"

namespace tessera::detail {

void Dispatcher::fault(const SchedulerError& error) {
  // What the policy still holds is found by `rescue` when the workers run dry.
  if (!current().broken.exchange(true)) report_(std::make_exception_ptr(error));
}

void Dispatcher::count_priority(const Node& node, int change) {
  if (node.plain || node.record->priority == 0) return;
  (node.record->priority > 0 ? urgent_ : patient_).fetch_add(change, std::memory_order_relaxed);
}

void Dispatcher::tell_of_added() {
  announced_.clear();
  for (Window::Entry* entry : added_) announced_.push_back(tasks_.task_of(*entry));
  added_.clear();
  if (announced_.empty()) return;
  try {
    const PolicyLog::Stopwatch stopwatch(log, false);
    current().exclusive->announce(announced_);
  } catch (...) {
    fault(policy_fault::threw(current().culprit(), fmt::format("when task '{}' was announced",
                                                               announced_.front().name())));
  }
}

void Dispatcher::hand_over(Scheduler& policy, std::span<const Task> tasks) {
  const Regime& regime = current();
  for (const Task task : tasks) {
    Node& node = NodeTasks::node_of(task.id());
    count_priority(node, 1);
    if (regime.labels)
      node.label[node.record->name().copy(node.label.data(), node.label.size() - 1)] = '\0';
    node.state.store(NodeState::ready, std::memory_order_release);
  }
  try {
    const PolicyLog::Stopwatch stopwatch(log, &policy == regime.concurrent.get());
    tasks.size() == 1 ? policy.push(tasks.front()) : policy.push_all(tasks);
  } catch (...) {
    fault(policy_fault::threw(regime.culprit(),
                              fmt::format("when it was given task '{}'{}",
                                          NodeTasks::node_of(tasks.front().id()).label.data(),
                                          tasks.size() > 1 ? " and others" : "")));
  }
}

void Dispatcher::hand_over_locked(Node& node) {
  const Regime& regime = current();
  // The task lets go of its data when it ends, but the policy may still ask about it in `done`.
  if (node.record->counted && !std::exchange(node.keeps_stores, true))
    node.record->for_each_counted_store(retain);
  Task task = tasks_.task_of(node);
  if (regime.window && !regime.broken.load()) {
    Window::Entry& entry = regime.window->enter(node, added_);
    tell_of_added();
    entry.state = Window::State::pushed;
    task = tasks_.task_of(entry);
  }
  hand_over(regime.locked(), {&task, 1});
}

Node* Dispatcher::ask(Scheduler& policy, int index, bool concurrent) {
  const Worker worker = machine_.workers[index];
  std::optional<Task> task;
  try {
    PolicyLog::Stopwatch stopwatch(log, concurrent);
    task = policy.pop(worker);
    if (!task && concurrent) stopwatch.discard();  // An idle worker asks all the time.
  } catch (...) {
    fault(policy_fault::threw(current().culprit(),
                              fmt::format("when {} asked it for a task", worker.name())));
  }
  return task && take(*task, worker) ? &NodeTasks::node_of(task->id()) : nullptr;
}

bool Dispatcher::take(Task task, Worker worker) {
  Node& node = NodeTasks::node_of(task.id());
  Window::Entry* entry = NodeTasks::entry_of(task.id());
  if (entry != nullptr && entry->state == Window::State::announced) {
    fault(policy_fault::not_ready(current().culprit(), task.name()));
    return false;
  }
  NodeState expected = NodeState::ready;
  if ((entry != nullptr && entry->state != Window::State::pushed) ||
      !node.state.compare_exchange_strong(expected, NodeState::running,
                                          std::memory_order_acquire)) {
    fault(policy_fault::twice(current().culprit(), node.label.data()));
    return false;
  }
  if (node.plain ? worker.kind() != cpu : !worker.can_run(task)) {
    fault(policy_fault::misplaced(current().culprit(), task.name(), worker.name()));
    node.state.store(NodeState::ready, std::memory_order_release);
    return false;
  }
  if (entry != nullptr) entry->state = Window::State::popped;
  count_priority(node, -1);
  return true;
}

void Dispatcher::tell_done(Node& node, int worker, std::int64_t nanoseconds) {
  const Regime& regime = current();
  if (!regime.is_concurrent(node)) {
    std::unique_lock lock(lock_);
    if (!regime.broken.load()) {
      Window::Entry* entry = regime.window ? regime.window->find(node) : nullptr;
      if (entry != nullptr) entry->seconds = static_cast<double>(nanoseconds) * 1e-9;
      try {
        const PolicyLog::Stopwatch stopwatch(log, false);
        regime.exclusive->done(entry != nullptr ? tasks_.task_of(*entry) : tasks_.task_of(node),
                               machine_.workers[worker]);
      } catch (...) {
        fault(policy_fault::threw(regime.culprit(),
                                  fmt::format("when task '{}' was done", node.record->name())));
      }
      if (entry != nullptr) regime.window->remove(*entry);
      feed_hungry(lock, -1);
    }
  }
  if (node.keeps_stores) {
    node.keeps_stores = false;
    node.record->for_each_counted_store(release);
  }
}

}  // namespace tessera::detail
