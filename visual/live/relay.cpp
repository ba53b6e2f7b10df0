#include "live/relay.hpp"

#include <algorithm>

namespace tessera::live {

Policy::Policy(const std::string& name, Setup setup) : name(name) {
  setup.ask_again_at = [this](double time) { ask_at = std::min(ask_at, time); };
  scheduler = start_scheduler(name, std::move(setup));
  sees_window = scheduler->traits().sees_window;
}

std::vector<Edge> Relay::relayed(std::vector<Edge> edges) const {
  std::erase_if(edges, [&](const Edge& edge) {
    const auto found = entries_.find(edge.task.id());
    return found == entries_.end() || found->second.stage == Stage::started_earlier;
  });
  for (Edge& edge : edges) edge.task = relayed(edge.task);
  return edges;
}

/// The tasks that have reached a stage and have not started.
std::vector<Task> Relay::in_order(std::uint64_t Entry::* time, Stage least) const {
  std::vector<std::pair<std::uint64_t, Id>> found;
  for (const auto& [id, entry] : entries_) {
    if (entry.stage >= least && entry.stage <= Stage::ready) found.emplace_back(entry.*time, id);
  }
  std::ranges::sort(found);
  std::vector<Task> tasks;
  tasks.reserve(found.size());
  for (const auto& [when, id] : found) tasks.emplace_back(*self_, id);
  return tasks;
}

void Relay::change(std::unique_ptr<Policy> next) {
  policy_ = std::move(next);
  for (auto& [id, entry] : entries_) {
    if (entry.stage == Stage::started) entry.stage = Stage::started_earlier;
  }
  const std::vector<Task> all = in_order(&Entry::announced, Stage::waiting);
  if (policy_->sees_window && !all.empty()) policy_->scheduler->announce(all);
  for (const Task task : in_order(&Entry::pushed, Stage::ready)) policy_->scheduler->push(task);
}

void Relay::announce(std::span<const Task> tasks) {
  std::vector<Task> theirs;
  for (const Task task : tasks) {
    source_ = &task.source();
    entries_[task.id()] = {.announced = ++ticks_};
    if (policy_->sees_window) theirs.push_back(relayed(task));
  }
  if (!theirs.empty()) policy_->scheduler->announce(theirs);
}

void Relay::push(Task task) {
  Entry& entry = entries_.at(task.id());
  entry.stage = Stage::ready;
  entry.pushed = ++ticks_;
  policy_->scheduler->push(relayed(task));
}

std::optional<Task> Relay::pop(Worker worker) {
  const std::optional<Task> task = policy_->scheduler->pop(worker);
  return task ? std::optional(real(task->id())) : std::nullopt;
}

bool Relay::is_ready(Task task) const {
  const auto found = entries_.find(task.id());
  return found != entries_.end() && found->second.stage == Stage::ready;
}

void Relay::started(Task task) { entries_.at(task.id()).stage = Stage::started; }

void Relay::done(Task task, Worker worker) {
  // The entry goes first, so that the task no longer counts among its successors' predecessors.
  const auto entry = entries_.extract(task.id());
  if (entry && entry.mapped().stage == Stage::started) {
    policy_->scheduler->done(relayed(task), worker);
  }
}

}  // namespace tessera::live
